"""Whether a float result visibly reaches a step that can turn a tiny error into a whole one."""

import ast
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import is_method
from codedag_lint.analysis.arrays.amplifying import amplifying_use
from codedag_lint.analysis.arrays.cancelling import is_steep, subtraction
from codedag_lint.analysis.arrays.dependents import dependents
from codedag_lint.analysis.arrays.matching import Operation, user_of
from codedag_lint.analysis.arrays.smoothness import is_smooth
from codedag_lint.analysis.arrays.writes import (
    is_borrowed,
    is_out_of_sight,
    is_own_container,
    writes_unseen,
    written,
)
from codedag_lint.analysis.calls import (
    call_sites,
    calls_named,
    modules_mentioning,
    possible_callees,
)
from codedag_lint.analysis.exports import is_exported
from codedag_lint.analysis.lazy import lazy
from codedag_lint.analysis.onward import is_returned, moves
from codedag_lint.analysis.scopes import Binding, Scope
from codedag_lint.analysis.spots import MAX_KEYS, Spot
from codedag_lint.analysis.transforms import passed_around
from codedag_lint.analysis.trees import last_name

#: The files of one program, or None for all of the project.
Within = frozenset[Path] | None
_Stops = Callable[["_Step"], bool] | None

_MAX_SPOTS = 3_000
_MAGNIFYING = ("log", "log2", "log10", "angle", "magphase", "arctan2")
_SUMS_BINS = ("dot", "matmul", "einsum", "melspectrogram", "istft", "sum", "mean")
_SUMMARIES = ("max", "amax", "min", "mean", "sum", "norm", "allclose", "array_equal", "isfinite")
_EXTREMES = ("max", "amax", "min", "amin", "percentile", "quantile")


class Amplifier(NamedTuple):
    node: ast.expr | ast.stmt
    scope: Scope
    #: False where the result only goes out of sight, or into a steep function.
    seen: bool = True


class _Step:
    """What is known of a spot. The walks from all the calls of a chain pass the same ones.

    It is kept on the spot's own module, which also records the files that its answers have read.
    """

    def __init__(self, spot: Spot, within: Within) -> None:
        self.spot, self._within = spot, within
        self.is_outside = _is_outside(spot.scope, within)

    @lazy
    def following(self) -> list["_Step"]:
        spots = dependents(self.spot)
        return [_step(each, self._within) for each in spots if len(each.keys) <= MAX_KEYS]

    @lazy
    def amplified(self) -> ast.expr | ast.stmt | None:
        return amplifying_use(self.spot)

    @lazy
    def escape(self) -> ast.expr | ast.stmt | None:
        return _escapes(self.spot, self._within)

    @lazy
    def difference(self) -> "_Step | None":
        found = subtraction(self.spot)
        return found and _step(found, self._within)

    @lazy
    def is_steep(self) -> bool:
        return is_steep(self.spot)

    @lazy
    def user_name(self) -> str:
        user = None if self.spot.binding else user_of(self.spot.node, self.spot.scope)
        if isinstance(user, ast.Call):
            return last_name(user.func)
        return "matmul" if isinstance(getattr(user, "op", None), ast.MatMult) else ""

    @lazy
    def is_checked(self) -> bool:
        around = () if self.spot.binding else self.spot.scope.ancestors(self.spot.node)
        return self.user_name in _SUMMARIES or any(isinstance(e, ast.Assert) for e in around)


def _step(spot: Spot, within: Within) -> _Step:
    known: dict[Spot, _Step] = spot.scope.module.memo[_Step, within]
    return known.get(spot) or known.setdefault(spot, _Step(spot, within))


def amplifier(operation: Operation, *, thorough: bool, within: Within = None) -> Amplifier | None:
    """The nearest integer cast, rounding, comparison or argmax that the result reaches.

    If there is none, where it goes out of sight. Unless `thorough`, whichever is met first.
    """
    lost = _logarithm(operation, within)
    if writes_unseen(operation.node, operation.scope):
        lost = Amplifier(operation.node, operation.scope, seen=False)
    is_subtracted = False
    for count, step in enumerate(_reached(operation, within) if thorough or not lost else ()):
        is_subtracted = is_subtracted or step.difference is not None
        if step.amplified:
            return Amplifier(step.amplified, step.spot.scope)
        if count >= _MAX_SPOTS:
            return lost or Amplifier(operation.node, operation.scope, seen=False)
        if lost is None and step.escape:
            lost = Amplifier(step.escape, step.spot.scope, seen=False)
            if not thorough:
                break
    return lost or (_cancellation(operation, within) if is_subtracted else None)


def changes_an_array(operation: Operation) -> bool:
    """Whether a whole array is visibly rounded or compared. A check of the result is not that."""
    return _logarithm(operation) is not None or any(
        step.amplified for step in _reached(operation, None, lambda each: each.is_checked)
    )


def _is_outside(scope: Scope, within: Within) -> bool:
    return within is not None and scope.module.path not in within


def _reached(operation: Operation, within: Within, stops: _Stops = None) -> Iterator[_Step]:
    """The spots whose values depend on the result, nearest first."""
    node, scope = operation.node, operation.scope
    first = [Spot(node, scope, operation.result_keys), *written(node, scope)]
    return _onward([_step(each, within) for each in first], stops)


def _onward(pending: list[_Step], stops: _Stops) -> Iterator[_Step]:
    seen = set(pending)
    for step in islice(pending, _MAX_SPOTS + 1):
        if not (step.is_outside or (stops and stops(step))):
            yield step
            new = [each for each in step.following if each not in seen]
            seen.update(new)
            pending += new


def _logarithm(operation: Operation, within: Within = None) -> Amplifier | None:
    """A transform is close to its peak, which says nothing of a faint bin's logarithm or phase."""
    if (
        not operation.spec.source.endswith(("stft", "fft", "fft2"))
        or operation.spec.gives == "waveform"
    ):
        return None
    for step in _reached(operation, within, lambda each: each.user_name in _SUMS_BINS):
        spot = step.spot
        name, user = step.user_name, user_of(spot.node, spot.scope)
        has_own_floor = any(each.arg == "top_db" for each in getattr(user, "keywords", ()))
        if isinstance(user, ast.Call) and (name in _MAGNIFYING or has_own_floor):
            return Amplifier(user, spot.scope, seen=False)
    return None


def _cancellation(operation: Operation, within: Within) -> Amplifier | None:
    """A difference may be little but error, which its root, logarithm or reciprocal then shows.

    That is not so of a range, as in `x / (x.max() - x.min())`, nor of a summary of differences.
    """
    reached = _reached(operation, within, lambda each: each.user_name in _EXTREMES)
    differences = dict.fromkeys(step.difference for step in reached if step.difference)
    summaries = (*_SUMMARIES, *_EXTREMES, "std", "var")
    for step in _onward(list(differences), lambda each: each.user_name in summaries):
        if isinstance(step.spot.node, ast.expr) and step.is_steep:
            return Amplifier(step.spot.node, step.spot.scope, seen=False)
    return None


def _escapes(spot: Spot, within: Within) -> ast.expr | ast.stmt | None:
    """Where the value goes on in a way that `dependents` cannot follow."""
    node, scope, keys = spot
    if not isinstance(node, ast.expr | ast.stmt):
        return None
    if binding := spot.binding:
        return node if _is_shared(binding) else None
    parent, user = scope.parents.get(node), user_of(node, scope)
    if is_returned(spot) or isinstance(parent, ast.Yield):
        return node if _has_unseen_callers(scope, within) else None
    if isinstance(parent, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = parent.targets if isinstance(parent, ast.Assign) else [parent.target]
        if isinstance(parent, ast.AugAssign) and is_borrowed(parent.target, scope):
            return parent
        return parent if any(is_out_of_sight(each, scope) for each in targets) else None
    match parent:
        case ast.Call(ast.Attribute(owner, "append" | "extend")) if node is not parent.func:
            if not names.dotted(parent.func, scope) and not is_own_container(owner, scope):
                return parent
        case ast.For(target) | ast.comprehension(target) if is_out_of_sight(target, scope):
            return node
        case ast.Subscript(_, _, ast.Del()) if keys and isinstance(keys[0], int):
            return parent
    if moves(spot, possible_callees) is not None:
        return None
    if not isinstance(user, ast.Call):
        is_plain = ast.Expr | ast.Attribute | ast.BinOp | ast.UnaryOp | ast.Compare | ast.Subscript
        return None if isinstance(parent, is_plain | ast.FormattedValue) else node
    return None if is_smooth(user, spot) and not writes_unseen(user, scope) else user


def _is_shared(binding: Binding) -> bool:
    """Whether other code can read the variable as an attribute of its class or its module."""
    owner = binding.scope.owner(binding.name)
    return owner.is_class or (owner.parent is None and is_exported(binding.name, owner.module))


def _has_unseen_callers(function: Scope, within: Within) -> bool:
    """A function that is passed around, wrapped, or called by a framework."""
    if function.name.startswith(("__", "<")) or function.name == "forward":
        return True
    if any(last_name(each) not in ("staticmethod", "classmethod") for each in function.decorators):
        return True
    module = function.module
    for each in (module, *modules_mentioning(module, function.name)):
        if not _is_outside(each.scope, within) and function.name in passed_around(each.scope):
            return True
    called = {call for call, _ in call_sites(function)}
    return is_method(function) and any(
        call not in called for call, _ in calls_named(function.name, module)
    )
