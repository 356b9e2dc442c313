"""The proof that a result can stay on the device: every use of it is an input of `ops`."""

import ast
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.matching import ENHANCER, Operation, enhancer_of, user_of
from codedag_lint.analysis.flow import flow
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Binding, Scope
from codedag_lint.analysis.spots import key_of

_SEE_LOCALS = frozenset({
    "builtins.locals", "builtins.vars", "builtins.eval", "builtins.exec", "sys._getframe",
    "inspect.currentframe", "inspect.stack", "numexpr.evaluate",
})  # fmt: skip
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_BLOCKS = ("body", "orelse", "finalbody")


class Exposure(NamedTuple):
    node: ast.AST
    #: What happens to the value there, as a clause.
    reason: str


@dataclass
class Uses:
    """What becomes of a result: the operations that take it, and the first use that is not one."""

    takers: list[Operation] = field(default_factory=list)
    exposure: Exposure | None = None

    def exposure_without(self, moving: Container[ast.AST]) -> Exposure | None:
        """The first exposure, if only calls of `ops` and the `moving` nodes take handles."""
        for taker in self.takers:
            if not taker.migrated and taker.node not in moving:
                return self.exposure or Exposure(taker.node, "is used by code that is not `ops`")
        return self.exposure


def uses(operation: Operation) -> Uses:
    tracker = _Tracker(operation.scope)
    if operation.may_write:
        tracker.expose(operation.node, "may be the array that the call writes to")
    elif operation.spec.remembers:
        tracker.expose(operation.node, "is made on the host")
    elif operation.spec.returns == "value":
        tracker.expose(operation.node, "may be a scalar")
    elif operation.spec.source.startswith(ENHANCER):
        user = user_of(operation.node, operation.scope)
        if user and enhancer_of(user) is operation.node:
            tracker.follow(user, "array")
        else:
            tracker.expose(operation.node, "is an enhancer that other code can use")
    elif isinstance(operation.node, ast.AugAssign):
        tracker.assigned(operation.node.target, "array")
    else:
        tracker.follow(operation.node, operation.spec.returns)
    return tracker.uses


class _Tracker:
    """A `shape` is an OpSpec's `returns`: it says where the handles are in a value."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.uses = Uses()

    def expose(self, node: ast.AST, reason: str) -> None:
        self.uses.exposure = self.uses.exposure or Exposure(node, reason)

    def follow(self, node: ast.AST, shape: str, *, named: bool = False) -> None:
        """A value that has a name may not get a second one: writes would have to reach both."""
        parent = self._scope.parents[node]
        match parent:
            case ast.Expr():
                return None
            case ast.IfExp() if node is not parent.test and not named:
                return self.follow(parent, shape)
            case ast.Assign([target]) | ast.AnnAssign(target) if not named:
                return self.assigned(target, shape)
            case ast.Subscript(value, index, ast.Load()) if value is node and shape != "array":
                position = key_of(index)
                if isinstance(position, int):
                    part = _part(shape, position)
                    return self.follow(parent, part, named=named) if part == "array" else None
            case ast.List(_, ast.Load()) | ast.Tuple(_, ast.Load()) if shape == "array":
                if self._taken(parent, listed=True):
                    return None
            case _ if shape in ("array", "arrays") and self._taken(node, listed=shape == "arrays"):
                return None
        leaves = isinstance(parent, ast.Return | ast.Yield | ast.Lambda)
        return self.expose(node, "is returned" if leaves else "is used by code that is not `ops`")

    def _taken(self, node: ast.AST, *, listed: bool) -> bool:
        user = user_of(node, self._scope)
        taker = operation_at(user, self._scope) if user else None
        if taker is None or not taker.spec.kernel or (node, listed) not in taker.inputs:
            return False
        if "overwrite_input" in taker.arguments:  # The original would overwrite only a download.
            return False
        self.uses.takers.append(taker)
        return True

    def assigned(self, target: ast.expr, shape: str) -> None:
        if isinstance(target, ast.Name):
            self._variable(target, shape)
        elif isinstance(target, ast.Tuple | ast.List) and shape != "array":
            for index, element in enumerate(target.elts):
                if isinstance(element, ast.Starred) or _part(shape, index) == "array":
                    self.assigned(element, "array")
        else:
            self.expose(target, "is stored where other code can reach it")

    def _variable(self, target: ast.Name, shape: str) -> None:
        scope, name = self._scope, target.id
        if not scope.is_function or scope.owner(name) is not scope:
            return self.expose(target, "is stored in a variable that is not a function's own")
        if name in scope.captured:
            return self.expose(scope.captured[name][0][0], "is seen by a nested scope")
        if peek := peek_at_locals(scope):
            return self.expose(peek, "is seen by code that reads the function's variables")
        binding, before = scope.binding_at[target], len(self.uses.takers)
        reads = flow(scope).reads(binding)
        for read in reads:
            if read in flow(scope).in_handler:
                self.expose(read, "is seen by an exception handler")
            self.follow(read, shape, named=True)
        for taker in self.uses.takers[before:]:
            if taker.may_alias and (len(reads) > 1 or _may_repeat(reads[0], binding)):
                self.expose(taker.node, "shares its memory with a result, and is used again")
        return None


def _part(shape: str, index: int) -> str:
    parts = shape.split(", ")
    return "array" if shape == "arrays" or index >= len(parts) else parts[index]


@per_scope
def peek_at_locals(scope: Scope) -> ast.Call | None:
    for call, name in names.library_calls(scope).items():
        if name in _SEE_LOCALS and not (name == "builtins.vars" and call.args):
            return call
    return None


def _may_repeat(read: ast.Name, binding: Binding) -> bool:
    """Whether a loop can bring one and the same value to the read twice."""
    scope = binding.scope
    around = list(scope.ancestors(read))
    statement = next(node for node in around if isinstance(node, ast.stmt))
    match statement:
        case ast.Assign([ast.Name(name)]) | ast.AugAssign(ast.Name(name)) if name == read.id:
            return False
    loops = [node for node in around if isinstance(node, _LOOPS)]
    if not loops:
        return False
    # The assignment has to run anew, unconditionally, before the read in each turn.
    assignment = next(n for n in scope.ancestors(binding.node) if isinstance(n, ast.stmt))
    block = scope.parents[assignment]
    inside = block in around[: around.index(loops[0]) + 1]
    first = (assignment.lineno, assignment.col_offset) < (read.lineno, read.col_offset)
    siblings = next(b for f in _BLOCKS if assignment in (b := getattr(block, f, ())))
    return not (inside and first and any(node in siblings for node in around))
