"""Asynchronous operations whose handle is never waited for, or is waited for too late."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.calls import call_sites
from codedag_lint.analysis.distributed.operands import POINT_TO_POINT_HANDLES, Operation, operations
from codedag_lint.analysis.distributed.races import buffers_of, early_use
from codedag_lint.analysis.distributed.statements import (
    around,
    following,
    is_within,
    loops_around,
    method_call,
)
from codedag_lint.analysis.flow import definitions, reads
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Binding, Scope

_MAX_WRAPPERS = 3
_Held = tuple[ast.AST, Scope]


class Unwaited(NamedTuple):
    operation: Operation
    #: The operation's call, or that of a function which returns its handle.
    call: ast.Call
    scope: Scope
    #: `dropped`, `unused`, `overwritten` or `late`.
    fault: str
    #: A use of the buffer while the operation may still run.
    use: ast.expr | None


class _Fate:
    """What becomes of a handle within its function."""

    def __init__(self, call: ast.Call, scope: Scope) -> None:
        #: The variables that hold it, alone or in a list.
        self.holders: list[Binding] = []
        self.waited = self.escapes = self.returned = False
        pending: list[_Held] = [(call, scope)]
        seen = set(pending)
        for node, where in pending:
            onward = [each for each in self._step(node, where) if each not in seen]
            seen.update(onward)
            pending += onward

    def _step(self, node: ast.AST, scope: Scope) -> list[_Held]:
        parent = scope.parents[node]
        attribute, call = method_call(node, scope)
        match parent:
            case ast.Expr() | ast.Compare() | ast.UnaryOp() | ast.If() | ast.Assert():
                return []
            case ast.Attribute() if attribute in ("append", "extend", "clear"):
                return []
            case ast.Attribute():
                self.waited |= call is not None or not isinstance(scope.parents[parent], ast.Expr)
                return []
            case ast.Return():
                self.returned = True
                return []
            case ast.Assign([target]) | ast.AnnAssign(target) | ast.For(target):
                return self._bound(target, scope)
            case ast.AugAssign(ast.Name() as target):
                return self._bound(target, scope) if node is target else self._put(target, scope)
            case ast.List() | ast.Tuple() | ast.IfExp() | ast.BoolOp():
                return [(parent, scope)]
            case ast.Subscript(_, _, ast.Load()):
                return [(parent, scope)]
            case ast.ListComp(element) if element is node and scope.parent:
                return [(parent, scope.parent)]
            case ast.ListComp(_, [first]) if first.iter is node:
                return self._bound(first.target, scope.children[parent])
            case ast.Call(ast.Attribute(ast.Name() as owner, "append" | "extend")):
                return self._put(owner, scope)
            case ast.Call(ast.Name("len")):
                return []
        self.escapes = True
        return []

    def _bound(self, target: ast.expr, scope: Scope) -> list[_Held]:
        if isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
            return self._put(target.value, scope)
        if isinstance(target, ast.Tuple):
            return [each for part in target.elts for each in self._bound(part, scope)]
        return self._held_by(scope.binding_at.get(target), scope)

    def _put(self, container: ast.Name, scope: Scope) -> list[_Held]:
        """Only a container that this code made is out of the sight of other code."""
        made = definitions(container, scope)
        fresh = ast.List | ast.Dict | ast.ListComp | ast.AugAssign
        self.escapes |= not made or not all(isinstance(each.value, fresh) for each in made)
        return [each for binding in made for each in self._held_by(binding, scope)]

    def _held_by(self, binding: Binding | None, scope: Scope) -> list[_Held]:
        if binding is None or scope.owner(binding.name).host is not scope.host or scope.is_class:
            self.escapes = True
            return []
        self.holders.append(binding)
        found = reads(binding)
        self.escapes |= any(where.host is not scope.host for _, where in found)
        return list(found)


def unwaited(module: Module) -> Iterator[Unwaited]:
    for operation in operations(module.scope):
        # A coalescing manager holds the handles of what is started inside it.
        coalesced = is_within(operation.call, operation.scope, "coalesc")
        if operation.is_async() is not False and not coalesced:
            yield from _faults(operation, operation.call, operation.scope, operation.is_async(), 0)


def _faults(
    operation: Operation, call: ast.Call, scope: Scope, is_async: bool | None, depth: int
) -> Iterator[Unwaited]:
    fate = _Fate(call, scope)
    if fate.returned and not (fate.waited or fate.escapes) and depth < _MAX_WRAPPERS:
        for site in call_sites(scope.host):
            known = is_async if depth else operation.is_async(site) or is_async
            yield from _faults(operation, *site, known, depth + 1)
    if not is_async or fate.escapes or fate.returned:
        return
    holders = {binding.name for binding in fate.holders}
    if fate.waited and not holders:
        return
    use = early_use(buffers_of(operation, call, scope), call, scope, holders)
    if not fate.waited:
        if use or not (holders == {"_"} or _is_covered(operation, call, scope)):
            yield Unwaited(operation, call, scope, "unused" if holders else "dropped", use)
    elif use:
        yield Unwaited(operation, call, scope, "late", use)
    elif _is_overwritten(call, scope, fate) and not _ends_in_order(operation):
        yield Unwaited(operation, call, scope, "overwritten", None)


def _ends_in_order(operation: Operation) -> bool:
    """NCCL runs a group's collectives on one stream, so to wait for the last is to wait for all."""
    text = operation.scope.module.source.text
    return operation.name not in POINT_TO_POINT_HANDLES and "nccl" in text and "gloo" not in text


def _is_covered(operation: Operation, call: ast.Call, scope: Scope) -> bool:
    """Whether the next thing done, apart from more communication, waits for all that is pending."""
    started = {each.call: each for each in operations(scope.module.scope)}
    for statement in following(call, scope):
        for later in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            if trees.last_name(later.func) == "synchronize":
                return True
            if later in started:
                is_barrier = started[later].name == "barrier" and not started[later].is_async()
                if is_barrier and operation.name not in (*POINT_TO_POINT_HANDLES, "barrier"):
                    return True
            elif later in scope.host.parents and not _is_inert(later, scope.host):
                return trees.last_name(later.func) == "wait" and _ends_in_order(operation)
    return False


def _is_inert(call: ast.Call, scope: Scope) -> bool:
    return names.dotted(call.func, scope).startswith(("time.", "builtins.range"))


def _is_overwritten(call: ast.Call, scope: Scope, fate: _Fate) -> bool:
    """Whether a loop assigns the handle's variable again and again, and never looks at it."""
    loops = loops_around(call, scope)
    if not loops or not isinstance(scope.parents[call], ast.Assign | ast.AnnAssign):
        return False
    holder, loop = fate.holders[0], loops[0]
    if holder.value is not call or any(isinstance(node, ast.Break) for node in ast.walk(loop)):
        return False
    # Under a test, as in `if peer == source:`, the call may well run only once.
    if scope.parents[scope.parents[call]] is not loop:
        return False
    return not any(loop in around(*read) for read in reads(holder))
