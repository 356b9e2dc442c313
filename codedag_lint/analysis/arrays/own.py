"""Finds the calls for which the user has written an OpSpec."""

import ast
from dataclasses import replace

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import by_name, positional_names
from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.matching import Operation, method_names
from codedag_lint.analysis.arrays.verdicts import is_bulk, own_spec
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.trees import last_name
from codedag_lint.catalog.opspec import StrategyType

PROCESSORS = "codedag_lint.processors"


def _name_of(symbol: names.Symbol | None) -> str:
    if isinstance(symbol, Scope):
        return f"{symbol.module.name}.{symbol.qualified_name}"
    return symbol.name if isinstance(symbol, names.External) else ""


@per_scope
def own_calls(module_scope: Scope) -> list[Operation]:
    """Each has the user's spec, with the function's own name as its source."""
    return [
        operation
        for scope in module_scope.module.scopes
        for call, symbol in names.called_symbols(scope).items()
        if (operation := _own_call(call, symbol, scope)) and _is_wanted(operation, call)
    ]


def _own_call(call: ast.Call, symbol: names.Symbol | None, scope: Scope) -> Operation | None:
    from codedag_lint.catalog.user_specs import parameters_of

    source, receiver = _name_of(symbol), None
    if symbol is None and last_name(call.func) in method_names():
        method = operation_at(call, scope)
        if method and is_bulk(method):
            source, receiver = method.spec.source, method.receiver
    spec = own_spec(source, scope) if source else None
    if spec is None or not spec.migratable:
        return None
    spec = replace(spec, source=source)
    declared = positional_names(symbol) if isinstance(symbol, Scope) and symbol.is_function else ()
    spec.parameters = parameters_of(spec) or tuple(declared)
    return Operation(call, scope, spec, by_name(call, spec.parameters[bool(receiver) :]), receiver)


def _is_wanted(operation: Operation, call: ast.Call) -> bool:
    """Neither a call that the replacement makes itself, nor one that `--fix` has written."""
    spec, scope = operation.spec, operation.scope
    around = f"{_name_of(scope.host)}."
    if around.startswith((f"{spec.target}.", f"{spec.source}.")):
        return False
    if spec.target_func and spec.target != spec.source:
        return True
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    if any(
        isinstance(each, ast.Call) and names.dotted(each.func, scope).startswith(PROCESSORS)
        for each in given
    ):
        return False
    if spec.injected_kwargs.keys() - operation.arguments.keys():
        return True
    converts = spec.args_trans or spec.kwargs_trans or spec.strategy is not StrategyType.STANDARD_OP
    return bool(converts) and not all(isinstance(each, ast.Constant) for each in given)
