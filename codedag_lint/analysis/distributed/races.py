"""Uses of a buffer between the start of an asynchronous operation and the wait for it."""

import ast
from collections.abc import Collection, Iterator

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import passed
from codedag_lint.analysis.distributed.operands import Operation
from codedag_lint.analysis.distributed.statements import (
    around,
    following,
    loops_around,
    method_call,
    path_of,
    receiving_call,
)
from codedag_lint.analysis.distributed.tensors import MAY_SHARE, METADATA, VIEWS
from codedag_lint.analysis.distributed.trails import sources
from codedag_lint.analysis.scopes import Scope

_READERS = ("builtins.print", "builtins.float", "builtins.int", "builtins.sum", "builtins.max",
            "builtins.min", "torch.", "numpy.")  # fmt: skip
_LIST_METHODS = frozenset({"append", "extend", "insert", "pop", "values", "items", "keys"})
_HAS_GRADIENT = (".grad is not None", ".requires_grad")
#: The text of each buffer, and whether the operation fills it or only sends it.
Buffers = dict[str, bool]


def buffers_of(operation: Operation, call: ast.Call, scope: Scope) -> Buffers:
    """The operation's buffers as they are written at `call`, which may be that of a wrapper."""
    found: Buffers = {}
    for node, filled in _operands(operation):
        if call is not operation.call:
            given = passed(call, operation.scope.host) if operation.scope.host.is_function else {}
            node = given.get(path_of(node), call)
        if path := path_of(node).removesuffix(".data"):
            found[path] = filled
    for loop in loops_around(call, scope)[:1]:
        if isinstance(loop, ast.For) and path_of(loop.target) in found and path_of(loop.iter):
            found[path_of(loop.iter)] = found[path_of(loop.target)]
    return found


def _operands(operation: Operation) -> Iterator[tuple[ast.expr, bool]]:
    if operation.output:
        yield operation.output, True
    elif operation.name == "isend" and "tensor" in operation.arguments:
        yield operation.arguments["tensor"], False
    elif listed := operation.arguments.get("p2p_op_list"):
        for node, scope, _ in sources(listed, operation.scope):
            for element in node.elts if isinstance(node, ast.List) else ():
                for source in sources(element, scope):
                    match source.node:
                        case ast.Call(_, [kind, tensor, *_]) if source.scope is operation.scope:
                            yield tensor, trees.last_name(kind) == "irecv"


def early_use(
    buffers: Buffers, call: ast.Call, scope: Scope, holders: Collection[str]
) -> ast.expr | None:
    """The first use of a buffer after `call` that comes before any mention of the handle."""
    host, buffers = scope.host, dict(buffers)
    loop = _loop_over_all(call, scope)
    each_item = {k: v for k, v in buffers.items() if loop and _rests_on(k, path_of(loop.target))}
    for statement in following(call, scope) if buffers else ():
        again = _as_named_in(statement, loop, each_item) if loop else {}
        for part in _parts(statement):
            nodes = [node for node in ast.walk(part) if isinstance(node, ast.expr)]
            if any(_may_wait(node, holders, host) for node in nodes):
                return None
            for node in nodes:
                path = path_of(node) if node in host.parents else ""
                if path in buffers and _touches(node, host, filled=buffers[path]):
                    return node
            for node in nodes:
                if isinstance(getattr(node, "ctx", None), ast.Store) and (path := path_of(node)):
                    buffers = {k: v for k, v in buffers.items() if not _rests_on(k, path)}
            if again and part is getattr(statement, "target", None):
                buffers |= again
    return None


def _loop_over_all(call: ast.Call, scope: Scope) -> ast.For | None:
    """The loop around a call, if it makes the call for each item, or each that has a gradient."""
    for outer in around(call, scope):
        if isinstance(outer, ast.If) and not ast.unparse(outer.test).endswith(_HAS_GRADIENT):
            return None
        if isinstance(outer, ast.For):
            skips = any(isinstance(each, ast.Continue | ast.Break) for each in ast.walk(outer))
            return outer if isinstance(outer.target, ast.Name) and not skips else None
    return None


def _as_named_in(later: ast.stmt, loop: ast.For, buffers: Buffers) -> Buffers:
    """A loop's buffers, by their names in a later loop over the same items."""
    if not isinstance(later, ast.For) or not isinstance(later.target, ast.Name):
        return {}
    if ast.unparse(later.iter) != ast.unparse(loop.iter):
        return {}
    old = path_of(loop.target)
    return {
        later.target.id + k.removeprefix(old): v for k, v in buffers.items() if k.startswith(old)
    }


def _rests_on(buffer: str, path: str) -> bool:
    return buffer == path or buffer.startswith((f"{path}.", f"{path}[")) or f"[{path}]" in buffer


def _parts(statement: ast.stmt) -> Iterator[ast.AST]:
    """The simple statements and headers within a statement, in the order of the text."""
    pending: list[ast.AST] = [statement]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.If | ast.For | ast.While | ast.With | ast.Try | ast.ExceptHandler):
            pending += reversed(trees.children(node))
        elif not isinstance(node, trees.Function | ast.ClassDef):
            yield node


def _may_wait(node: ast.expr, holders: Collection[str], scope: Scope) -> bool:
    if isinstance(node, ast.Name) and node.id in holders and isinstance(node.ctx, ast.Load):
        return method_call(node, scope)[0] not in ("append", "extend")
    called = trees.last_name(node.func) if isinstance(node, ast.Call) else ""
    return called in ("synchronize", "barrier")


def _touches(node: ast.expr, scope: Scope, *, filled: bool) -> bool:
    """Whether an expression writes the buffer's elements or, if it is being filled, reads them."""
    while True:
        parent = scope.parents[node]
        attribute, call = method_call(node, scope)
        if isinstance(parent, ast.Subscript) and parent.value is node:
            if isinstance(parent.ctx, ast.Store):
                return not isinstance(parent.slice, ast.Name) and not filled
            node = parent
        elif attribute in VIEWS or attribute in MAY_SHARE:
            assert isinstance(parent, ast.Attribute)
            node = call or parent
        else:
            break
    if isinstance(parent, ast.AugAssign) and (filled or parent.target is node):
        return not isinstance(parent.value, ast.List)
    if attribute:
        harmless = attribute in METADATA or attribute in _LIST_METHODS or call is None
        return not harmless and (filled or attribute.endswith("_"))
    if taker := receiving_call(node, scope):
        function = names.dotted(taker.func, scope)
        shape_only = function.endswith(("_like", ".is_tensor", ".numel"))
        queued = function.startswith("torch.distributed.")
        return filled and function.startswith(_READERS) and not shape_only and not queued
    if isinstance(parent, ast.Compare):
        return filled and not isinstance(parent.ops[0], ast.Is | ast.IsNot)
    return filled and isinstance(parent, ast.BinOp | ast.UnaryOp | ast.FormattedValue)
