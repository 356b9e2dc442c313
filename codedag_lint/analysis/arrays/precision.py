"""Whether a float result visibly reaches a step that can turn a tiny error into a whole one."""

import ast
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import is_method, positional_names
from codedag_lint.analysis.arrays.elements import INTEGER, element
from codedag_lint.analysis.arrays.matching import Operation, user_of
from codedag_lint.analysis.arrays.smoothness import NOT_THE_VALUES, is_discrete, is_smooth
from codedag_lint.analysis.arrays.writes import (
    is_borrowed,
    is_out_of_sight,
    is_own_container,
    variables,
    writes_unseen,
    written,
)
from codedag_lint.analysis.calls import (
    call_sites,
    calls_named,
    makings,
    modules_mentioning,
    possible_callees,
)
from codedag_lint.analysis.onward import is_returned, moves
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import MAX_KEYS, Keys, Spot, key_of, same_key, spot_of
from codedag_lint.analysis.transforms import later_transforms, passed_around, transform_steps
from codedag_lint.analysis.trees import last_name

_MAX_SPOTS = 3_000
_MAGNIFYING = ("log", "log2", "log10", "angle", "magphase", "arctan2")
_SUMS_BINS = ("dot", "matmul", "einsum", "melspectrogram", "istft", "sum", "mean")
_SUMMARIES = ("max", "amax", "min", "mean", "sum", "norm", "allclose", "array_equal", "isfinite")


class Amplifier(NamedTuple):
    node: ast.expr | ast.stmt
    scope: Scope
    #: False where the result only goes out of sight, or into a logarithm.
    seen: bool = True


def amplifier(operation: Operation, *, thorough: bool) -> Amplifier | None:
    """The nearest integer cast, rounding, comparison or argmax that the result reaches.

    If there is none, where it goes out of sight. Unless `thorough`, whichever is met first.
    """
    lost = _logarithm(operation)
    if writes_unseen(operation.node, operation.scope):
        lost = Amplifier(operation.node, operation.scope, seen=False)
    for count, spot in enumerate(_reached(operation) if thorough or not lost else ()):
        if found := _amplifies(spot):
            return Amplifier(found, spot.scope)
        if count >= _MAX_SPOTS:
            return lost or Amplifier(operation.node, operation.scope, seen=False)
        if lost is None and (found := _escapes(spot)):
            lost = Amplifier(found, spot.scope, seen=False)
            if not thorough:
                break
    return lost


def changes_an_array(operation: Operation) -> bool:
    """Whether a whole array is visibly rounded or compared. A check of the result is not that."""
    return _logarithm(operation) is not None or any(
        _amplifies(spot) for spot in _reached(operation, _is_checked)
    )


def _reached(
    operation: Operation, stops: Callable[[Spot], bool] = lambda _: False
) -> Iterator[Spot]:
    """The spots whose values depend on the result, nearest first."""
    node, scope = operation.node, operation.scope
    pending = [Spot(node, scope, operation.result_keys), *written(node, scope)]
    seen = set(pending)
    for spot in islice(pending, _MAX_SPOTS + 1):
        if not stops(spot):
            yield spot
            new = [e for e in _affected(spot) if e not in seen and len(e.keys) <= MAX_KEYS]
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


def _logarithm(operation: Operation) -> Amplifier | None:
    """A transform is close to its peak, which says nothing of a faint bin's logarithm or phase."""
    if (
        not operation.spec.source.endswith(("stft", "fft", "fft2"))
        or operation.spec.gives == "waveform"
    ):
        return None
    for spot in _reached(operation, lambda each: _user_name(each) in _SUMS_BINS):
        name, user = _user_name(spot), user_of(spot.node, spot.scope)
        has_own_floor = any(each.arg == "top_db" for each in getattr(user, "keywords", ()))
        if isinstance(user, ast.Call) and (name in _MAGNIFYING or has_own_floor):
            return Amplifier(user, spot.scope, seen=False)
    return None


def _escapes(spot: Spot) -> ast.expr | ast.stmt | None:
    node, scope, _ = spot
    if spot.binding or not isinstance(node, ast.expr):
        return None
    parent, user = scope.parents.get(node), user_of(node, scope)
    if is_returned(spot) or isinstance(parent, ast.Yield):
        return node if _has_unseen_callers(scope) else None
    if isinstance(parent, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = parent.targets if isinstance(parent, ast.Assign) else [parent.target]
        if isinstance(parent, ast.AugAssign) and is_borrowed(parent.target, scope):
            return parent
        return parent if any(is_out_of_sight(each, scope) for each in targets) else None
    match parent:
        case ast.Call(ast.Attribute(owner, "append" | "extend")) if node is not parent.func:
            if not names.dotted(parent.func, scope) and not is_own_container(owner, scope):
                return parent
    if moves(spot, possible_callees) is not None:
        return None
    if not isinstance(user, ast.Call):
        is_plain = ast.Expr | ast.Attribute | ast.BinOp | ast.UnaryOp | ast.Compare | ast.Subscript
        return None if isinstance(parent, is_plain | ast.FormattedValue) else node
    return None if is_smooth(user, spot) and not writes_unseen(user, scope) else user


def _has_unseen_callers(function: Scope) -> bool:
    """A function that is passed around, wrapped, or called by a framework."""
    if function.name.startswith(("__", "<")) or function.name == "forward":
        return True
    if any(last_name(each) not in ("staticmethod", "classmethod") for each in function.decorators):
        return True
    module = function.module
    for each in (module, *modules_mentioning(module, function.name)):
        if function.name in passed_around(each.scope):
            return True
    called = {call for call, _ in call_sites(function)}
    return is_method(function) and any(
        call not in called for call, _ in calls_named(function.name, module)
    )


def _amplifies(spot: Spot) -> ast.expr | ast.stmt | None:
    node, scope, keys = spot
    if spot.binding:
        return None
    user = user_of(node, scope)
    if keys and not (isinstance(user, ast.Call) and _joins(user, scope)):
        return None
    match user:
        case ast.Compare(_, ops):
            return None if isinstance(ops[0], ast.Is | ast.IsNot) else user
        case ast.BinOp(_, op) | ast.AugAssign(_, op):
            return user if isinstance(op, ast.FloorDiv | ast.Mod) and not _formats(user) else None
        case ast.UnaryOp(ast.Not()):
            return user
        case ast.Assign([ast.Subscript(ast.Name() as array)]):
            return user if element(Spot(array, scope)) == INTEGER else None
        case ast.Call(function, [condition, _, _]) if last_name(function) == "where":
            return user if condition is node else None
        case ast.Call():
            return user if is_discrete(user, scope) else None
    return None


def _joins(call: ast.Call, scope: Scope) -> bool:
    """Whether it may make one array of a container's items, as `np.array` and `stack` do."""
    library = names.dotted(call.func, scope)
    return bool(library) and not library.startswith("torch.utils.data.")


def _formats(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.BinOp)
        and "%d" not in str(text := getattr(node.left, "value", 0))
        and isinstance(text, str)
    )


def _affected(spot: Spot) -> Iterator[Spot]:
    """The next spots whose values depend on this one's."""
    node, scope, keys = spot
    if (moved := moves(spot, possible_callees)) is not None:
        yield from moved
        return
    parent, user = scope.parents.get(node), user_of(node, scope)
    if is_returned(spot):
        yield from _returned(scope, keys)
    elif isinstance(parent, ast.Yield):
        yield from _returned(scope, (None, *keys))
    elif isinstance(user, ast.Call):
        yield from _through_call(spot, user)
    elif isinstance(parent, ast.Attribute):
        if parent.attr not in NOT_THE_VALUES:
            yield Spot(parent, scope, keys)
    elif isinstance(parent, ast.AugAssign):
        if isinstance(parent.target, ast.Name):
            yield Spot(parent, scope, _shifted(keys))
        yield from variables(parent.target, scope)
    elif isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Starred):
        yield Spot(parent, scope, _shifted(keys))


def _shifted(keys: Keys) -> Keys:
    """Joining two lists moves their items."""
    return (None, *keys[1:]) if keys and isinstance(keys[0], int) else keys


def _through_call(spot: Spot, call: ast.Call) -> Iterator[Spot]:
    node, scope, keys = spot
    library = names.dotted(call.func, scope)
    if (library.rpartition(".")[2] or last_name(call.func)) in NOT_THE_VALUES:
        return
    match call.func:
        case ast.Attribute(owner, "get" | "pop") if keys and owner is node:
            if not call.args or same_key(key_of(call.args[0]), keys[0]):
                yield Spot(call, scope, keys[1:])
            return
    # Loaders and most helpers keep a container's shape.
    yield Spot(call, scope, keys)
    if keys and _joins(call, scope) and (len(keys) == 1 or not library.startswith("builtins.")):
        yield Spot(call, scope)
    yield from written(call, scope)


def _returned(function: Scope, keys: Keys) -> Iterator[Spot]:
    owner = function.parent
    if owner and owner.is_class and function.name in ("__getitem__", "__iter__", "__next__"):
        inside = keys if function.name == "__iter__" else (None, *keys)
        yield from (Spot(call, scope, inside) for call, scope in makings(owner))
        return
    yield from (Spot(call, scope, keys) for call, scope in call_sites(function))
    for node, frame in (step.entrance for step in transform_steps(function)):
        yield Spot(node, frame.scope, keys)
    for later in later_transforms(function):
        for first in positional_names(later)[is_method(later) :][:1]:
            yield spot_of(later.bindings[first][0], keys)
