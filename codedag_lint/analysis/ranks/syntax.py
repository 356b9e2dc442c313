"""What can be read off a statement without running it."""

import ast
from itertools import takewhile

from codedag_lint.analysis import trees
from codedag_lint.analysis.distributed.statements import path_of, words_in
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


def ends_with_its_items(loop: ast.expr | ast.stmt, generator: Scope) -> bool:
    """Whether a generator neither starts a loop again, nor counts its items to stop or to pad."""
    if not isinstance(loop, ast.For):
        return True
    yields = (*generator.nodes(ast.Yield), *generator.nodes(ast.YieldFrom))
    for each in yields:
        around = list(generator.ancestors(each))
        tests = (outer.test for outer in around if isinstance(outer, ast.If))
        if loop not in around or any(_has(e, ast.Lt, ast.LtE, ast.Gt, ast.GtE) for e in tests):
            return False
    for outer in generator.ancestors(loop):
        over = getattr(getattr(outer, "iter", None), "func", None)
        if isinstance(outer, ast.While) or (over and trees.last_name(over) in ("count", "cycle")):
            return False
    return not len(generator.nodes(ast.Break)) and not len(generator.nodes(ast.Return))


def skip_for_memory(handler: ast.ExceptHandler, scope: Scope) -> ast.Continue | None:
    """Where a handler of running out of memory always goes on to a `for` loop's next batch."""
    if not any(word in words_in(handler) for word in ("outofmemoryerror", "out of memory")):
        return None
    for choice in (each for each in ast.walk(handler) if isinstance(each, ast.If)):
        is_plain = isinstance(choice.test, ast.Compare) and "memory" in words_in(choice.test)
        if not is_plain and _has(choice, ast.Raise, ast.Continue):
            return None
    for jump in (each for each in scope.nodes(ast.Continue) if handler in scope.ancestors(each)):
        loop = _loop_of(jump, scope)
        if isinstance(loop, ast.For) and loop in scope.ancestors(handler):
            # A search for a size that fits stops at its first success.
            ends = _has(scope.parents[handler], ast.Break, ast.Return)
            return None if ends or isinstance(loop.body[-1], ast.Break | ast.Return) else jump
    return None


def _has(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(each, kinds) for each in ast.walk(node))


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


def owner_of_attributes(node: ast.expr) -> ast.expr | None:
    """The `x` of `x.__dict__` or `vars(x)`."""
    match node:
        case ast.Attribute(owner, "__dict__") | ast.Call(ast.Name("vars"), [owner]):
            return owner
    return None


def entered_on(stack: ast.expr | None, block: ast.stmt, scope: Scope) -> list[ast.expr]:
    """The managers that a block gives to its `ExitStack`."""
    if stack is None or "enter_context" not in scope.module.source.text:
        return []
    wanted = f"{path_of(stack)}.enter_context"
    calls = (node for node in ast.walk(block) if isinstance(node, ast.Call) and node.args)
    return [e.args[0] for e in calls if path_of(e.func) == wanted and e in scope.parents]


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
