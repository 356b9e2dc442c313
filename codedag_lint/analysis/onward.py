"""Where a value goes next, unchanged: through variables, containers, arguments and returns."""

import ast
from collections.abc import Callable, Iterator, Sequence

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import passed
from codedag_lint.analysis.calls import static_callees
from codedag_lint.analysis.flow import definitions, reads
from codedag_lint.analysis.members import attribute_reads, is_own_attribute
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import (
    MAX_KEYS,
    Keys,
    Spot,
    is_slicing,
    key_of,
    same_key,
    spot_of,
)

Callees = Callable[[ast.Call, Scope], Sequence[Scope]]

_SAME_ITEMS = ("builtins.list", "builtins.tuple", "builtins.iter", "builtins.reversed", "tqdm.")


def is_returned(spot: Spot) -> bool:
    parent = spot.scope.parents.get(spot.node)
    return isinstance(parent, ast.Return) or (
        parent is spot.scope.node and isinstance(parent, ast.Lambda)
    )


def moves(spot: Spot, callees: Callees = static_callees) -> list[Spot] | None:
    """The next spots that hold the value, or None if this use is more than a move.

    A return is left to the caller of this function, who knows how far to look for calls.
    """
    found = _moves(spot, callees)
    return found and [each for each in found if len(each.keys) <= MAX_KEYS]


def _moves(spot: Spot, callees: Callees) -> list[Spot] | None:
    node, scope, keys = spot
    if binding := spot.binding:
        return [Spot(name, where, keys) for name, where in reads(binding)]
    parent = scope.parents.get(node)
    match parent:
        case ast.IfExp() if node is not parent.test:
            return [Spot(parent, scope, keys)]
        case ast.BoolOp() | ast.Await():
            return [Spot(parent, scope, keys)]
        case ast.Tuple(elements) | ast.List(elements):
            starred = any(isinstance(each, ast.Starred) for each in elements)
            index = None if starred else [each is node for each in elements].index(True)
            return [Spot(parent, scope, (index, *keys))]
        case ast.Dict(names_, values):
            pairs = zip(names_, values, strict=True)
            inside = [keys if k is None else (key_of(k), *keys) for k, v in pairs if v is node]
            return [Spot(parent, scope, each) for each in inside]
        case ast.Assign(targets, value) if value is node:
            return [each for target in targets for each in _assigned(target, scope, keys)]
        case ast.AnnAssign(target, _, value) if value is node:
            return list(_assigned(target, scope, keys))
        case ast.NamedExpr(target):
            return [Spot(parent, scope, keys), *_assigned(target, scope, keys)]
        case ast.For(target, source) | ast.comprehension(target, source) if source is node:
            return list(_assigned(target, scope, keys[1:]))
        case ast.Subscript(value, index) if value is node and isinstance(parent.ctx, ast.Load):
            if is_slicing(index) or not keys:
                return [Spot(parent, scope, keys)]
            return [Spot(parent, scope, keys[1:])] if same_key(key_of(index), keys[0]) else []
        case ast.keyword():
            call = scope.parents[parent]
            return _argument(spot, call, callees) if isinstance(call, ast.Call) else None
        case ast.Call() if node is not parent.func:
            return _argument(spot, parent, callees)
    if isinstance(parent, trees.Comprehension):
        return _comprehended(spot, parent)
    return None


def _comprehended(spot: Spot, parent: trees.Comprehension) -> list[Spot] | None:
    node, scope, keys = spot
    first = parent.generators[0]
    if node is first.iter:
        return list(_assigned(first.target, scope.children[parent], keys[1:]))
    result = parent.value if isinstance(parent, ast.DictComp) else parent.elt
    return [Spot(parent, scope.parent, (None, *keys))] if node is result and scope.parent else None


def _assigned(target: ast.expr, scope: Scope, keys: Keys) -> Iterator[Spot]:
    match target:
        case ast.Name():
            yield Spot(target, scope, keys)
        case ast.Tuple(elements) | ast.List(elements):
            for index, element in enumerate(elements):
                if not keys or same_key(index, keys[0]):
                    yield from _assigned(element, scope, keys[1:])
        case ast.Subscript(owner, index):
            yield from _stored_in(
                owner, scope, keys if is_slicing(index) else (key_of(index), *keys)
            )
        case ast.Attribute():
            yield from _stored_in(target, scope, keys)


def _stored_in(owner: ast.expr, scope: Scope, keys: Keys) -> list[Spot]:
    """The variable or attribute that has come to hold the value."""
    if isinstance(owner, ast.Name):
        return [spot_of(binding, keys) for binding in definitions(owner, scope)]
    if isinstance(owner, ast.Attribute) and is_own_attribute(owner, scope) and scope.parent:
        found = attribute_reads(scope.parent).get(owner.attr, ())
        return [Spot(node, method, keys) for node, method in found]
    if isinstance(owner, ast.Subscript) and len(keys) < MAX_KEYS:
        return list(_assigned(owner, scope, keys))
    return []


def _argument(spot: Spot, call: ast.Call, callees: Callees) -> list[Spot] | None:
    node, scope, keys = spot
    if library := names.dotted(call.func, scope):
        return _through_builtin(library, call, spot)
    if isinstance(call.func, ast.Attribute) and call.func.attr in ("append", "extend"):
        inside = (None, *keys) if call.func.attr == "append" else keys
        return _stored_in(call.func.value, scope, inside)
    found = [
        spot_of(function.bindings[name][0], keys)
        for function in callees(call, scope)
        for name, argument in passed(call, function).items()
        if argument is node and name in function.bindings
    ]
    return found or None


def _through_builtin(library: str, call: ast.Call, spot: Spot) -> list[Spot] | None:
    node, scope, keys = spot
    if library == "builtins.dict":
        return [Spot(call, scope, (k.arg, *keys)) for k in call.keywords if k.value is node] or None
    if node not in call.args:
        return None
    if library == "builtins.enumerate":
        return [Spot(call, scope, (None, 1, *keys[1:]))]
    if library == "builtins.zip":
        index = [each is node for each in call.args].index(True)
        return [Spot(call, scope, (None, index, *keys[1:]))]
    if library == "builtins.next":
        return [Spot(call, scope, keys[1:])]
    return [Spot(call, scope, keys)] if keys and library.startswith(_SAME_ITEMS) else None
