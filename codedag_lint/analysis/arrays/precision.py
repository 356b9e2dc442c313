"""Whether a float result visibly reaches a step that can turn a tiny error into a whole one."""

import ast
from collections.abc import Callable, Container, Iterator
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
from codedag_lint.analysis.onward import is_returned, moves
from codedag_lint.analysis.scopes import Binding, Scope
from codedag_lint.analysis.spots import MAX_KEYS, Spot
from codedag_lint.analysis.transforms import passed_around
from codedag_lint.analysis.trees import last_name

#: The files of one program, or None for all of the project.
Within = Container[Path] | None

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


def amplifier(operation: Operation, *, thorough: bool, within: Within = None) -> Amplifier | None:
    """The nearest integer cast, rounding, comparison or argmax that the result reaches.

    If there is none, where it goes out of sight. Unless `thorough`, whichever is met first.
    """
    lost = _logarithm(operation, within)
    if writes_unseen(operation.node, operation.scope):
        lost = Amplifier(operation.node, operation.scope, seen=False)
    reached = _reached(operation, lambda spot: _is_outside(spot.scope, within))
    is_subtracted = False
    for count, spot in enumerate(reached if thorough or not lost else ()):
        is_subtracted = is_subtracted or subtraction(spot) is not None
        if found := amplifying_use(spot):
            return Amplifier(found, spot.scope)
        if count >= _MAX_SPOTS:
            return lost or Amplifier(operation.node, operation.scope, seen=False)
        if lost is None and (found := _escapes(spot, within)):
            lost = Amplifier(found, spot.scope, seen=False)
            if not thorough:
                break
    return lost or (_cancellation(operation, within) if is_subtracted else None)


def changes_an_array(operation: Operation) -> bool:
    """Whether a whole array is visibly rounded or compared. A check of the result is not that."""
    return _logarithm(operation) is not None or any(
        amplifying_use(spot) for spot in _reached(operation, _is_checked)
    )


def _is_outside(scope: Scope, within: Within) -> bool:
    return within is not None and scope.module.path not in within


def _reached(operation: Operation, stops: Callable[[Spot], bool]) -> Iterator[Spot]:
    """The spots whose values depend on the result, nearest first."""
    node, scope = operation.node, operation.scope
    return _onward([Spot(node, scope, operation.result_keys), *written(node, scope)], stops)


def _onward(pending: list[Spot], stops: Callable[[Spot], bool]) -> Iterator[Spot]:
    seen = set(pending)
    for spot in islice(pending, _MAX_SPOTS + 1):
        if not stops(spot):
            yield spot
            new = [e for e in dependents(spot) if e not in seen and len(e.keys) <= MAX_KEYS]
            seen.update(new)
            pending += new


def _user_name(spot: Spot) -> str:
    user = None if spot.binding else user_of(spot.node, spot.scope)
    if isinstance(user, ast.Call):
        return last_name(user.func)
    return "matmul" if isinstance(getattr(user, "op", None), ast.MatMult) else ""


def _is_checked(spot: Spot) -> bool:
    around = () if spot.binding else spot.scope.ancestors(spot.node)
    return _user_name(spot) in _SUMMARIES or any(isinstance(e, ast.Assert) for e in around)


def _logarithm(operation: Operation, within: Within = None) -> Amplifier | None:
    """A transform is close to its peak, which says nothing of a faint bin's logarithm or phase."""
    if (
        not operation.spec.source.endswith(("stft", "fft", "fft2"))
        or operation.spec.gives == "waveform"
    ):
        return None
    for spot in _reached(
        operation, lambda each: _user_name(each) in _SUMS_BINS or _is_outside(each.scope, within)
    ):
        name, user = _user_name(spot), user_of(spot.node, spot.scope)
        has_own_floor = any(each.arg == "top_db" for each in getattr(user, "keywords", ()))
        if isinstance(user, ast.Call) and (name in _MAGNIFYING or has_own_floor):
            return Amplifier(user, spot.scope, seen=False)
    return None


def _cancellation(operation: Operation, within: Within) -> Amplifier | None:
    """A difference may be little but error, which its root, logarithm or reciprocal then shows.

    That is not so of a range, as in `x / (x.max() - x.min())`, nor of a summary of differences.
    """

    def stops_at(functions: tuple[str, ...]) -> Callable[[Spot], bool]:
        return lambda spot: _user_name(spot) in functions or _is_outside(spot.scope, within)

    differences = filter(None, map(subtraction, _reached(operation, stops_at(_EXTREMES))))
    summaries = (*_SUMMARIES, *_EXTREMES, "std", "var")
    for spot in _onward(list(dict.fromkeys(differences)), stops_at(summaries)):
        if isinstance(spot.node, ast.expr) and is_steep(spot):
            return Amplifier(spot.node, spot.scope, seen=False)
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
