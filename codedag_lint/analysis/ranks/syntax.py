"""What can be read off a statement without running it."""

import ast
from itertools import takewhile

from codedag_lint.analysis import trees
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope


def makes_up_a_difference(over: ast.expr) -> bool:
    """`range(most - mine)`."""
    match over:
        case ast.Call(_, [ast.BinOp(_, ast.Sub())]):
            return True
    return False


def _loop_of(jump: ast.Break | ast.Continue, scope: Scope) -> ast.AST | None:
    loops = (ast.For, ast.AsyncFor, ast.While)
    return next((each for each in scope.ancestors(jump) if isinstance(each, loops)), None)


def can_break(loop: ast.For, scope: Scope) -> bool:
    return any(
        _loop_of(node, scope) is loop
        for node in scope.nodes(ast.Break)
        if trees.start(loop) < trees.start(node) < trees.end(loop)
    )


def is_retry(jump: ast.Continue, scope: Scope) -> bool:
    """Whether a `while` loop is no nearer to its end for this turn, as when it counts its steps."""
    loop = _loop_of(jump, scope)
    if not isinstance(loop, ast.While):
        return False
    tests = [loop.test]
    for way_out in (*scope.nodes(ast.Break), *scope.nodes(ast.Return)):
        if trees.start(loop) < trees.start(way_out) < trees.end(loop):
            for outer in takewhile(lambda each: each is not loop, scope.ancestors(way_out)):
                if not isinstance(outer, ast.If):
                    return False
                tests.append(outer.test)
    earlier = (e for e in ast.walk(loop) if isinstance(e, ast.expr) and e.lineno <= jump.lineno)
    changed = set(map(_changed_by, earlier)) - {"", "self"}
    parts = [part for test in tests for part in ast.walk(test) if isinstance(part, ast.expr)]
    return not any(isinstance(e, ast.Call) or trees.last_name(e) in changed for e in parts)


def _changed_by(node: ast.expr) -> str:
    match node:
        case ast.Call(ast.Attribute(owner)) | ast.Subscript(owner, _, ast.Store()):
            return trees.last_name(owner)
        case ast.Name(_, ast.Store()) | ast.Attribute(_, _, ast.Store()):
            return trees.last_name(node)
    return ""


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
