"""What can be read off a statement without running it."""

import ast

from codedag_lint.analysis import trees
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope


def makes_up_a_difference(over: ast.expr) -> bool:
    """`range(most - mine)`."""
    match over:
        case ast.Call(_, [ast.BinOp(_, ast.Sub())]):
            return True
    return False


def can_break(loop: ast.For, scope: Scope) -> bool:
    loops = (ast.For, ast.AsyncFor, ast.While)
    return any(
        next(each for each in scope.ancestors(node) if isinstance(each, loops)) is loop
        for node in scope.nodes(ast.Break)
        if trees.start(loop) < trees.start(node) < trees.end(loop)
    )


def is_one_choice(loop: ast.For | ast.AsyncFor | ast.While) -> bool:
    """Whether the first test decides if a turn does anything."""
    first = loop.body[0]
    if not isinstance(first, ast.If) or first.orelse or "%" not in ast.unparse(first.test):
        return False
    return len(loop.body) == 1 or isinstance(first.body[0], ast.Continue)


def bound_names(node: ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    return [alias.asname or alias.name.partition(".")[0] for alias in node.names]


def branches(
    node: ast.If | ast.Match,
) -> list[tuple[ast.expr | None, ast.match_case | None, list[ast.stmt]]]:
    """A long run of `elif` nests in the tree, but not on our stack."""
    if isinstance(node, ast.Match):
        return [(node.subject, case, case.body) for case in node.cases]
    arms: list[tuple[ast.expr | None, ast.match_case | None, list[ast.stmt]]] = []
    while True:
        arms.append((node.test, None, node.body))
        if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
            return [*arms, (None, None, node.orelse)]
        node = node.orelse[0]


@per_scope
def assigned_in(scope: Scope) -> dict[ast.AST, set[str]]:
    """The variables that each loop assigns."""
    table: dict[ast.AST, set[str]] = {}
    loops = [*scope.nodes(ast.For), *scope.nodes(ast.AsyncFor), *scope.nodes(ast.While)]
    stores = [node for node in scope.nodes(ast.Name) if isinstance(node.ctx, ast.Store)]
    for loop in loops:
        first, last = trees.start(loop), trees.end(loop)
        table[loop] = {node.id for node in stores if first <= trees.start(node) < last}
    return table
