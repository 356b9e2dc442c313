"""The places whose values are computed from that of a given one, a step at a time."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import is_method, positional_names
from codedag_lint.analysis.arrays.matching import user_of
from codedag_lint.analysis.arrays.smoothness import NOT_THE_VALUES
from codedag_lint.analysis.arrays.writes import variables, written
from codedag_lint.analysis.calls import call_sites, makings, possible_callees
from codedag_lint.analysis.onward import is_returned, moves
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Keys, Spot, key_of, same_key, spot_of
from codedag_lint.analysis.transforms import later_transforms, transform_steps
from codedag_lint.analysis.trees import last_name


def dependents(spot: Spot) -> Iterator[Spot]:
    """The next spots whose values depend on this one's."""
    node, scope, keys = spot
    parent, user = scope.parents.get(node), user_of(node, scope)
    if (moved := moves(spot, possible_callees)) is not None:
        reorders = bool(keys) and not spot.binding and _reorders(parent, scope)
        yield from (e._replace(keys=_shifted(e.keys)) for e in moved) if reorders else moved
    elif is_returned(spot):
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


def _reorders(parent: ast.AST | None, scope: Scope) -> bool:
    if isinstance(parent, ast.Call):
        return names.dotted(parent.func, scope) == "builtins.reversed"
    return isinstance(parent, ast.Subscript) and isinstance(parent.slice, ast.Slice)


def _shifted(keys: Keys) -> Keys:
    """Joining, slicing or reversing a list moves its items."""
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
            if call.args and last_name(call.func) == "pop" and isinstance(keys[0], int):
                yield from (e._replace(keys=_shifted(keys)) for e in variables(owner, scope))
            return
        case ast.Attribute(owner, "values" | "items" as method) if keys and owner is node:
            yield Spot(
                call, scope, (None, 1, *keys[1:]) if method == "items" else (None, *keys[1:])
            )
            return
    # Loaders and most helpers keep a container's shape.
    yield Spot(call, scope, keys)
    if keys and joins(call, scope) and (len(keys) == 1 or not library.startswith("builtins.")):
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


def joins(call: ast.Call, scope: Scope) -> bool:
    """Whether it may make one array of a container's items, as `np.array` and `stack` do."""
    library = names.dotted(call.func, scope)
    return bool(library) and not library.startswith("torch.utils.data.")
