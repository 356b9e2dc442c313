"""In-place operations whose result lands in a value that nothing holds."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis.distributed.operands import Operation, operations
from codedag_lint.analysis.distributed.statements import following, loops_around, path_of, words_in
from codedag_lint.analysis.distributed.tensors import copying, is_allocation
from codedag_lint.analysis.flow import definitions, reads
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import How, Scope

#: On some ranks these only send, and there a temporary is right.
_ROOTED = ("broadcast", "broadcast_object_list", "reduce")
_ROLE = re.compile(r"rank|src|source|dst|root|master|leader|chief|primary|driver|main(?!__)")


class Lost(NamedTuple):
    operation: Operation
    #: The expression that makes the copy, or the list.
    copy: ast.expr


def lost_results(module: Module) -> Iterator[Lost]:
    for operation in operations(module.scope):
        output = operation.output
        # A handle can give the tensor back, through its future.
        dropped = isinstance(operation.scope.parents[operation.call], ast.Expr)
        if output is None or not (dropped or operation.name.startswith("recv")):
            continue
        if isinstance(output, ast.Name):
            copy = _unread_copy(operation, output)
        else:
            copy = _temporary(operation, output)
        if (
            copy
            and not _is_traffic(operation)
            and (operation.name not in _ROOTED or _also_receives(operation, copy))
        ):
            yield Lost(operation, copy)


def _temporary(operation: Operation, node: ast.expr) -> ast.expr | None:
    scope = operation.scope
    if "object" in operation.name:
        return node if isinstance(node, ast.List | ast.ListComp | ast.BinOp) else None
    if operation.name not in ("all_gather", "all_reduce_coalesced", "all_to_all", "gather"):
        return copying(node, scope)
    if isinstance(node, ast.ListComp) and is_allocation(node.elt, scope.children[node]):
        return node
    return None


def _unread_copy(operation: Operation, name: ast.Name) -> ast.expr | None:
    """A copy in a variable that is never read again, while its original is."""
    scope = operation.scope
    bindings = definitions(name, scope)
    if len(bindings) != 1 or operation.name not in ("all_reduce", "broadcast"):
        return None
    (binding,) = bindings
    if binding.how is not How.ASSIGNMENT or binding.indices or binding.scope is not scope:
        return None
    if scope.owner(name.id) is not scope or reads(binding) != [(name, scope)]:
        return None
    assert isinstance(binding.value, ast.expr)
    if len(getattr(scope.parents[binding.node], "targets", ())) != 1:
        return None
    copy = copying(binding.value, scope)
    if copy is None or _original(copy) == name.id:
        return None
    return copy if _is_read_later(_original(copy), operation.call, scope) else None


def _is_traffic(operation: Operation) -> bool:
    """A benchmark, or a loop that only repeats the call, has no use for the result."""
    for loop in loops_around(operation.call, operation.scope)[:1]:
        if len(loop.body) == 1 and isinstance(loop, ast.For) and path_of(loop.target) == "_":
            return True
    return bool(re.search("bench|warm", operation.scope.host.name.lower()))


def _original(copy: ast.expr) -> str:
    """The variable or attribute that a copy is made of."""
    node = copy
    while not (path := path_of(node)):
        match node:
            case ast.Call(function, [first, *_]) if path_of(function).startswith("torch."):
                node = first
            case ast.Call(ast.Attribute(inner)) | ast.Subscript(inner) | ast.BinOp(inner):
                node = inner
            case ast.List([first, *_]) | ast.Call(ast.Name(), [first, *_]):
                node = first
            case ast.Attribute(inner):
                node = inner
            case _:
                return ""
    return path


def _is_read_later(path: str, call: ast.Call, scope: Scope) -> bool:
    later = (node for statement in following(call, scope) for node in ast.walk(statement))
    return bool(path) and any(path_of(node) == path for node in later)


def _also_receives(operation: Operation, copy: ast.expr) -> bool:
    """Whether the ranks that get a result come to this call too, and then want that result."""
    call, scope = operation.call, operation.scope
    if any(_ROLE.search(words_in(test)) for test, _ in guards(call, scope)):
        return False
    if re.search(r"send|publish|announce", scope.host.name):
        return False
    original = _original(copy)
    return original.endswith((".data", ".grad")) or _is_read_later(original, call, scope)
