"""What is no longer known of a variable once a collective, or code out of sight, has had it."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis import trees
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.ranks.expressions import Expressions
from codedag_lint.analysis.ranks.values import ITEM, PROVENANCE, Value
from codedag_lint.analysis.scopes import Binding, How, Scope

_VIEWS = (
    "view", "detach", "reshape", "flatten", "squeeze", "unsqueeze", "numpy", "values", "items",
)  # fmt: skip
_WRAPPING = ("from_numpy", "as_tensor")
_MAX_ALIASES = 3


def synchronise(state: Expressions, node: ast.expr, depth: int = 0) -> None:
    """A collective has written into this, and so into whatever shares its memory."""
    match node:
        case ast.List(elements) | ast.Tuple(elements):
            for each in elements:
                synchronise(state, each, depth)
        case ast.Call(function, [array, *_]) if trees.last_name(function) in _WRAPPING:
            synchronise(state, array, depth)
        case ast.Call(ast.Attribute(owner, method)) if method in _VIEWS:
            synchronise(state, owner, depth)
        case ast.Attribute(owner, "data"):
            synchronise(state, owner, depth)
        case ast.Name() | ast.Attribute() | ast.Subscript():
            _overwrite(state, node)
    if isinstance(node, ast.Name):
        for binding in _bindings(state, node) if depth < _MAX_ALIASES else ():
            is_alias = binding.how is How.ASSIGNMENT and not isinstance(binding.value, ast.List)
            if isinstance(binding.value, ast.expr) and (is_alias or binding.how is How.LOOP):
                synchronise(state, binding.value, depth + 1)
        for stored, place in _places(state.scope).get(node.id, ()):
            is_earlier = trees.start(stored) < trees.start(node)
            if is_earlier and definitions(stored, state.scope) == definitions(node, state.scope):
                _overwrite(state, place)


def _overwrite(state: Expressions, node: ast.expr) -> None:
    old = state.held(node)
    new = old.synchronised()
    if new.field(ITEM) is None and not new.fields:
        new = new._replace(shape=None if old.ragged else old.shape)
    state.update(node, new)


def _bindings(state: Expressions, node: ast.Name) -> list[Binding]:
    return [each for each in definitions(node, state.scope) if each.scope is state.scope]


@per_scope
def _places(scope: Scope) -> dict[str, list[tuple[ast.Name, ast.expr]]]:
    """For each variable, the reads that put it somewhere else too, and where."""
    table: dict[str, list[tuple[ast.Name, ast.expr]]] = {}
    for statement in scope.nodes(ast.Assign):
        for name, place in _placed(statement.value, statement.targets[0]):
            table.setdefault(name.id, []).append((name, place))
    return table


def _placed(value: ast.expr, place: ast.expr) -> Iterator[tuple[ast.Name, ast.expr]]:
    keys: list[ast.expr | None]
    match value:
        case ast.Name() if isinstance(place, ast.Name | ast.Attribute | ast.Subscript):
            yield value, place
            return
        case ast.Dict():
            keys, parts = value.keys, value.values
        case ast.List(parts) | ast.Tuple(parts):
            keys = [ast.Constant(index) for index in range(len(parts))]
        case _:
            return
    for key, part in zip(keys, parts, strict=True):
        if isinstance(key, ast.Constant) and isinstance(place, ast.Name | ast.Attribute):
            yield from _placed(part, ast.copy_location(ast.Subscript(place, key), place))


def unsettle(state: Expressions, node: ast.expr) -> None:
    """Code out of sight may have made this object's state agree. Its rank is still its rank."""
    _unsettle(state, node)
    unsettle_container(state, node)


def unsettle_container(state: Expressions, node: ast.expr) -> None:
    """A loop's variable stands for each item in turn, as in `for each in meters: each.sync()`."""
    for binding in _bindings(state, node) if isinstance(node, ast.Name) else ():
        match binding.value if binding.how is How.LOOP else None:
            case ast.List(sources) | ast.Tuple(sources):
                pass
            case ast.Call(ast.Attribute(source, "values" | "items")) | (ast.expr() as source):
                sources = [source]
            case _:
                sources = []
        for each in sources:
            _unsettle(state, each)


def _unsettle(state: Expressions, node: ast.expr) -> None:
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        old = state.held(node)
        if (new := _unsettled(old)) != old:
            state.update(node, new)


def _unsettled(value: Value) -> Value:
    fields = []
    for key, each in value.fields:
        is_state = each.varies or (each.by_rank and not each.marks & PROVENANCE)
        fields.append((key, each.synchronised() if is_state else _unsettled(each)))
    return value._replace(fields=tuple(fields))
