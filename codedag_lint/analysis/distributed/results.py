"""Uses of the return value of an in-place operation as if it were the result."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.distributed.operands import Operation, operations
from codedag_lint.analysis.distributed.statements import method_call, path_of, receiving_call
from codedag_lint.analysis.distributed.trails import trail
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.spots import Spot

_HANDLE = re.compile(r"work|handle|fut|req", re.IGNORECASE)
_HANDLE_METHODS = ("wait", "is_completed", "get_future")
_INSPECTING = ("builtins.isinstance", "builtins.hasattr", "builtins.getattr", "builtins.type")


class Mistaken(NamedTuple):
    operation: Operation
    #: What the call gives: `None`, `a handle` or `the sender's rank`.
    returns: str
    use: Spot | None


def mistaken_results(module: Module) -> Iterator[Mistaken]:
    for operation in operations(module.scope):
        parent = operation.scope.parents[operation.call]
        is_async = operation.is_async()
        if isinstance(parent, ast.Expr) or operation.output is None or is_async is None:
            continue
        found = trail([Spot(operation.call, operation.scope)])
        uses = [step.spot for step in found.uses]
        if any(map(_is_tested, uses)):
            continue
        opened = [step.spot for step in found.steps if _is_opened(step.spot)]
        use = next(iter([*opened, *filter(_needs_a_value, uses)]), None)
        target = assigned_to(parent)
        replaces = bool(path_of(target)) and path_of(target) == path_of(operation.output)
        if is_async:
            waited = any(method_call(*each[:2])[0] in _HANDLE_METHODS for each in uses)
            if replaces and use and not waited:
                yield Mistaken(operation, "a handle", use)
        elif operation.name.startswith("recv"):
            if replaces or (use and method_call(use.node, use.scope)[0]):
                yield Mistaken(operation, "the sender's rank", use)
        elif use or replaces or _is_stored(parent) or _stands_for_output(operation, parent):
            yield Mistaken(operation, "None", use)


def assigned_to(statement: ast.AST) -> ast.expr | None:
    match statement:
        case ast.Assign([target]) | ast.AnnAssign(target):
            return target
    return None


def _is_stored(parent: ast.AST) -> bool:
    """Whether it goes where its uses cannot be followed, under a name that is not a handle's."""
    if isinstance(parent, ast.DictComp):
        return True
    target = assigned_to(parent)
    stored = isinstance(target, ast.Attribute | ast.Subscript)
    return stored and bool(path_of(target)) and not _HANDLE.search(path_of(target))


def _stands_for_output(operation: Operation, parent: ast.AST) -> bool:
    """Whether it is returned by a function that otherwise returns the tensor itself."""
    output = path_of(operation.output)
    returned = map(path_of, operation.scope.results)
    return isinstance(parent, ast.Return) and bool(output) and output in returned


def _is_tested(spot: Spot) -> bool:
    """Code that looks whether there is a handle knows that there may be none."""
    parent = spot.scope.parents.get(spot.node)
    if isinstance(parent, ast.Compare):
        return isinstance(parent.ops[0], ast.Is | ast.IsNot)
    return not spot.keys and isinstance(parent, ast.If | ast.IfExp | ast.Assert)


def _is_opened(spot: Spot) -> bool:
    """Whether it is indexed, unpacked or iterated over."""
    match spot.scope.parents.get(spot.node):
        case ast.Subscript(value) | ast.For(_, value) | ast.Assign([ast.Tuple()], value):
            return value is spot.node and not spot.keys
        case ast.ListComp(_, [first, *_]) | ast.GeneratorExp(_, [first, *_]):
            return first.iter is spot.node and not spot.keys
    return False


def _needs_a_value(spot: Spot) -> bool:
    node, scope, keys = spot
    if taker := receiving_call(node, scope):
        function = names.dotted(taker.func, scope)
        if keys:
            return function.startswith(("torch.", "builtins.sum", "builtins.print"))
        return (
            function.startswith(("torch.", "numpy.", "builtins.")) and function not in _INSPECTING
        )
    parent = scope.parents.get(node)
    if method_call(node, scope)[0] in _HANDLE_METHODS:
        # Waiting is right if another assignment, under `if async_op:`, is the one that ran.
        return isinstance(node, ast.Call) or (
            isinstance(node, ast.Name) and len(scope.owner(node.id).all_bindings(node.id)) == 1
        )
    using = ast.Attribute | ast.BinOp | ast.AugAssign | ast.Compare | ast.FormattedValue
    return not keys and isinstance(parent, using)
