"""Which variables a write in place reaches, and whether it may reach others too."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis.arguments import passed, positional_names
from codedag_lint.analysis.arrays.elements import FLOAT, element
from codedag_lint.analysis.arrays.matching import match
from codedag_lint.analysis.calls import call_sites
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.scopes import Binding, How, Scope
from codedag_lint.analysis.spots import Spot, spot_of
from codedag_lint.analysis.trees import is_none, last_name

_MAKES_ANEW = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Constant, ast.List, ast.Dict, ast.ListComp)


def is_out_of_sight(target: ast.expr, scope: Scope) -> bool:
    """An attribute, a container of the caller's, or an array that may hold integers."""
    if isinstance(target, ast.Tuple | ast.List):
        return any(is_out_of_sight(each, scope) for each in target.elts)
    if not isinstance(target, ast.Subscript):
        return not isinstance(target, ast.Name)
    owner = target.value
    if not isinstance(owner, ast.Name) or scope.owner(owner.id) is not scope:
        return True
    if is_own_container(owner, scope):
        return False
    return element(Spot(owner, scope)) != FLOAT or is_borrowed(owner, scope)


def is_own_container(owner: ast.expr, scope: Scope) -> bool:
    """A list or a dict that was made under this very name."""
    made = map(_assigned, definitions(owner, scope) if isinstance(owner, ast.Name) else [])
    return {_is_container(each) for each in made} == {True}


def _is_container(node: ast.AST | None) -> bool:
    if isinstance(node, ast.Call):
        return last_name(node.func) in ("list", "dict", "deque")
    return isinstance(node, ast.List | ast.Dict | ast.ListComp | ast.DictComp)


def _assigned(binding: Binding) -> ast.AST | None:
    """The binding's own part of an assignment such as `a, b = [], []`."""
    value = binding.value if binding.how is How.ASSIGNMENT else None
    for index in binding.indices:
        if isinstance(value, ast.Tuple | ast.List):
            value = None if index is None or index >= len(value.elts) else value.elts[index]
    return value


def is_borrowed(array: ast.expr, scope: Scope) -> bool:
    """Whether a write to it may show under an older name, as one to `roi = image[:9]` does."""
    while isinstance(array, ast.Subscript):
        array = array.value
    if not isinstance(array, ast.Name):
        return True
    for binding in definitions(array, scope):
        if binding.how is How.AUGMENTED:
            continue
        if binding.how is How.PARAMETER:
            function = binding.scope
            given = (passed(call, function).get(array.id) for call, _ in call_sites(function))
            if any(isinstance(each, ast.Attribute | ast.Subscript) for each in given):
                return True
            continue
        value = _assigned(binding)
        made = match(value, binding.scope) if isinstance(value, ast.Call) else None
        if not isinstance(value, _MAKES_ANEW) or (made and (made.may_alias or made.may_write)):
            return True
    return False


def _destination(call: ast.AST, scope: Scope) -> ast.expr | None:
    operation = match(call, scope)
    if operation is None:
        return None
    spec = operation.spec
    # An earlier round of fixes may have turned `a += b` into a call.
    in_place = spec.source.startswith("operator.i")
    given = operation.arguments.get(spec.parameters[0] if in_place else spec.writes or "dst")
    return None if given is None or is_none(given) else given


def writes_unseen(call: ast.AST, scope: Scope) -> bool:
    destination = _destination(call, scope)
    return destination is not None and is_borrowed(destination, scope)


def written(call: ast.AST, scope: Scope) -> Iterator[Spot]:
    if destination := _destination(call, scope):
        yield from variables(destination, scope)


def variables(target: ast.expr, scope: Scope) -> Iterator[Spot]:
    """The array that is written in place, also where a caller holds it."""
    while isinstance(target, ast.Subscript):
        target = target.value
    if not isinstance(target, ast.Name):
        return
    yield from map(spot_of, scope.owner(target.id).all_bindings(target.id))
    if scope.is_function and target.id in positional_names(scope):
        for call, caller in call_sites(scope):
            argument = passed(call, scope).get(target.id)
            if isinstance(argument, ast.Name):
                yield from map(spot_of, caller.owner(argument.id).all_bindings(argument.id))
