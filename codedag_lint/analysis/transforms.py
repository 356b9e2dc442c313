"""Functions that are never called by name: the transforms that a Dataset is given."""

import ast
from collections.abc import Container, Sequence

from codedag_lint.analysis import names
from codedag_lint.analysis.calls import modules_mentioning, own_methods
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.memo import per_scope, per_word
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import How, Scope
from codedag_lint.analysis.workers import FETCHES, Step, dataset_steps, is_dataset_class


def _handle(function: Scope) -> Scope | None:
    """The function or class by whose name a transform is passed around."""
    owner = function.parent
    if owner is None or not owner.is_class:
        return function
    return owner if function.name in ("__call__", "forward") else None


class _PassedAround:
    def __init__(self, module_scope: Scope) -> None:
        self._scope = module_scope

    def __contains__(self, name: object) -> bool:
        return name in _uncalled_names(self._scope, (str(name),))


def passed_around(module_scope: Scope) -> Container[str]:
    """The names that a module reads without calling them, where they may be functions."""
    return _PassedAround(module_scope)


@per_word
def _uncalled_names(scopes: Sequence[Scope]) -> set[str]:
    found = set()
    for scope in scopes:
        callees = {call.func for call in scope.nodes(ast.Call)}
        found |= {e.attr for e in scope.nodes(ast.Attribute) if e not in callees}
        reads = {e.id for e in scope.nodes(ast.Name) if e not in callees}
        found |= {name for name in reads if name not in scope.bindings or _is_defined(name, scope)}
    return found


def _is_defined(name: str, scope: Scope) -> bool:
    return scope.bindings[name][0].how in (How.DEFINITION, How.IMPORT)


def _users(handle: Scope) -> list[Module]:
    """The modules that may make an object of the class, or pass the function on."""
    module, name = handle.module, handle.name
    own = [module] if module.source.text.count(name) > 1 else []
    found = [*own, *(modules_mentioning(module, name) if name.isidentifier() else ())]
    return [each for each in found if handle.is_class or name in passed_around(each.scope)]


@per_scope
def _steps_of_made_datasets(module_scope: Scope) -> list[Step]:
    return [
        step
        for scope in module_scope.module.scopes
        for call, symbol in names.called_symbols(scope).items()
        if (call.args or call.keywords) and _is_dataset(symbol)
        for step in dataset_steps(call, scope)
    ]


def _is_dataset(symbol: names.Symbol | None) -> bool:
    if isinstance(symbol, names.External):
        return symbol.name.startswith("torchvision.datasets.")
    return isinstance(symbol, Scope) and is_dataset_class(symbol)


def transform_steps(function: Scope) -> list[Step]:
    """The ways in which datasets come to call a function."""
    handle = _handle(function)
    modules = _users(handle) if handle else []
    steps = [step for module in modules for step in _steps_of_made_datasets(module.scope)]
    return [step for step in steps if step.frame.scope is function]


@per_scope
def _lists_of_steps(module_scope: Scope) -> list[tuple[ast.List, Scope]]:
    return [
        (listed, scope)
        for scope in module_scope.module.scopes
        for listed in scope.nodes(ast.List)
        if len(listed.elts) > 1 and not isinstance(listed.elts[0], ast.Constant)
    ]


def later_transforms(function: Scope) -> list[Scope]:
    """The project's functions that stand after this one in a list, as in `Compose([...])`."""
    handle = _handle(function)
    found: list[Scope] = []
    for module in _users(handle) if handle else ():
        evaluator = Evaluator()
        for listed, scope in _lists_of_steps(module.scope):
            named = [names.resolve(getattr(e, "func", e), scope) for e in listed.elts]
            frame = evaluator.frame(scope)
            for later in listed.elts[named.index(handle) + 1 :] if handle in named else ():
                for value in evaluator.values(later, frame):
                    found += [each.scope for each in evaluator.called(value, None, frame)]
    return found


@per_scope
def fetching_scopes(module_scope: Scope) -> dict[Scope, Scope]:
    """The functions that a module's Dataset classes run for a sample, each with such a class."""
    module = module_scope.module
    fetches = "__getitem__" in module.source.text or "__iter__" in module.source.text
    classes = [scope for scope in module.scopes if is_dataset_class(scope)] if fetches else []
    found: dict[Scope, Scope] = {}
    for cls in classes:
        reached = [each for each in cls.children.values() if each.name in FETCHES]
        for function in reached:
            for call, symbol in names.called_symbols(function).items():
                callees = [symbol] if isinstance(symbol, Scope) else own_methods(call, function)
                reached += [e for e in callees if e.module is module and e not in reached]
        found |= dict.fromkeys(reached, cls)
    return found
