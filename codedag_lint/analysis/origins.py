"""Where a value comes from, unchanged: the reverse of `onward`."""

import ast
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.calls import static_callees
from codedag_lint.analysis.flow import definitions, flow
from codedag_lint.analysis.members import is_own_attribute, stored_attributes
from codedag_lint.analysis.scopes import Binding, How, Scope, value_scope
from codedag_lint.analysis.spots import MAX_KEYS, Keys, Spot, is_slicing, key_of, same_key, spot_of

_SAME_ITEMS = ("builtins.list", "builtins.tuple", "builtins.reversed", "tqdm.tqdm")


class Origins(NamedTuple):
    spots: list[Spot]
    #: They are different values that take turns, as the items of a tuple do in a loop, and not
    #: versions of one value. What holds for one says nothing about the rest.
    unrelated: bool = False


def origins(spot: Spot) -> Origins:
    """Empty where the value is computed, is a parameter, or cannot be traced."""
    node, scope, keys = spot
    if len(keys) > MAX_KEYS:
        return Origins([])
    if binding := spot.binding:
        return Origins(_bound(binding, keys))
    match node:
        case ast.Name():
            return Origins(_variable(node, scope, keys))
        case ast.IfExp(_, body, orelse):
            return Origins([Spot(body, scope, keys), Spot(orelse, scope, keys)])
        case ast.NamedExpr(_, value) | ast.Await(value):
            return Origins([Spot(value, scope, keys)])
        case ast.Subscript(value, index):
            return Origins(
                [Spot(value, scope, keys if is_slicing(index) else (key_of(index), *keys))]
            )
        case ast.Attribute():
            return Origins(_attribute(node, scope, keys))
        case ast.Call():
            return _called(node, scope, keys)
    return _item(node, scope, keys) if keys else Origins([])


def _variable(node: ast.Name, scope: Scope, keys: Keys) -> list[Spot]:
    bindings = definitions(node, scope)
    if any(binding.how is How.IMPORT for binding in bindings):
        bindings = [each for each in names.meanings(node, scope) if isinstance(each, Binding)]
    bindings = sorted(bindings, key=lambda binding: getattr(binding.node, "lineno", 0))
    return [spot_of(binding, keys) for binding in bindings]


def _bound(binding: Binding, keys: Keys) -> list[Spot]:
    found = _put_into(binding, keys) if keys else []
    if isinstance(binding.value, ast.expr):
        loop = (None,) if binding.how is How.LOOP else ()
        found.insert(0, Spot(binding.value, value_scope(binding), (*loop, *binding.indices, *keys)))
    return found


def _put_into(binding: Binding, keys: Keys) -> list[Spot]:
    scope, found = binding.scope, []
    for name in flow(scope).reads(binding):
        parent = scope.parents[name]
        match parent, scope.parents.get(parent):
            case ast.Attribute(_, "append"), ast.Call(_, [value]) if same_key(None, keys[0]):
                found.append(Spot(value, scope, keys[1:]))
            case ast.Subscript(_, key, ast.Store()), ast.Assign(_, value):
                if keys[0] is not None and key_of(key) == keys[0]:
                    found.append(Spot(value, scope, keys[1:]))
    return found


def _attribute(node: ast.Attribute, scope: Scope, keys: Keys) -> list[Spot]:
    if node.attr in ("T", "real", "imag"):
        return [Spot(node.value, scope, keys)]
    if not is_own_attribute(node, scope) or scope.parent is None:
        return []
    return [
        Spot(value, method, keys)
        for cls in names.lineage(scope.parent)
        if isinstance(cls, Scope)
        for value, method in stored_attributes(cls).get(node.attr, ())
    ]


def _called(call: ast.Call, scope: Scope, keys: Keys) -> Origins:
    library = names.dotted(call.func, scope)
    if not library:
        functions = static_callees(call, scope)
        return Origins([Spot(value, each, keys) for each in functions for value in each.results])
    arguments = [Spot(argument, scope, keys) for argument in call.args]
    match library, keys:
        case ("builtins.enumerate", (_, 1, *inner)) if call.args:
            return Origins([Spot(call.args[0], scope, (None, *inner))])
        case ("builtins.zip", (_, int() as index, *inner)) if index < len(call.args):
            return Origins([Spot(call.args[index], scope, (None, *inner))])
        case ("copy.copy" | "copy.deepcopy", _):
            return Origins(arguments[:1])
    return Origins(arguments[:1] if keys and library in _SAME_ITEMS else [])


def _item(node: ast.AST, scope: Scope, keys: Keys) -> Origins:
    key, inner = keys[0], keys[1:]
    if isinstance(node, ast.Tuple | ast.List):
        wanted = [each for index, each in enumerate(node.elts) if same_key(index, key)]
        return Origins([Spot(each, scope, inner) for each in wanted], unrelated=True)
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        wanted = [value for name, value in pairs if key is None or key_of(name) == key]
        return Origins([Spot(each, scope, inner) for each in wanted], unrelated=True)
    if isinstance(node, trees.Comprehension) and not isinstance(node, ast.DictComp):
        return Origins([Spot(node.elt, scope.children[node], inner)])
    return Origins([])
