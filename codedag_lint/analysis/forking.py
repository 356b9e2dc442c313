"""Whether a DataLoader starts workers by forking."""

import ast

from codedag_lint.analysis import names
from codedag_lint.analysis.exports import imported_paths, imports
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.objects import Constant, Instance, Value
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import key_of
from codedag_lint.analysis.workers import Loader

_SPAWNERS = ("torch.multiprocessing.spawn", "torch.multiprocessing.spawn.spawn")


def forks(loader: Loader) -> bool:
    """A number of workers that comes from outside, such as a flag, is meant to be above zero."""
    zeros = [_is_zero(value) for value in loader.values("num_workers")]
    if all(zeros) or (any(zeros) and _depends_on_device(loader)):
        return False
    contexts = [each for each in loader.values("multiprocessing_context") if each != Constant(None)]
    if contexts:
        return any(_is_fork(each, loader) for each in contexts)
    return not program_spawns(loader.frame.scope.module)


def _depends_on_device(loader: Loader) -> bool:
    """`0 if use_gpu else 4` is the usual way around the fault."""
    tests: list[str] = []
    for node, frame in loader.given("num_workers"):
        scope = frame.scope
        sources = (
            [each.value for each in definitions(node, scope)] if isinstance(node, ast.Name) else []
        )
        for source in (node, *sources):
            if isinstance(source, ast.expr) and source in scope.parents:
                tests += [
                    ast.unparse(each) for each in (source, *(t for t, _ in guards(source, scope)))
                ]
    return any(word in test.lower() for test in tests for word in ("cuda", "gpu", "device"))


def _is_zero(value: Value) -> bool:
    return isinstance(value, Constant) and not value.value


def _is_fork(context: Value, loader: Loader) -> bool:
    if isinstance(context, Instance) and context.arguments:
        return Constant("fork") in loader.evaluator.all_values(context.arguments.everything)
    return context == Constant("fork")


def program_spawns(module: Module) -> bool:
    """Whether the module, one that it imports or one that imports it chooses another method."""
    if _spawns(module.scope):
        return True
    paths = {*module.mentioning("set_start_method"), *module.mentioning("spawn")}
    imported = imported_paths(module.scope)
    related = [
        path for path in sorted(paths) if path in imported or module.may_be_imported_by(path)
    ]
    others = [other for path in related if (other := module.open(path))]
    return any(
        _spawns(other.scope)
        and (other.path in imported_paths(module.scope) or imports(other, module))
        for other in others
    )


@per_scope
def _spawns(module_scope: Scope) -> bool:
    """A process that `spawn` starts also spawns its own children."""
    for scope in module_scope.module.scopes:
        for call, name in names.library_calls(scope).items():
            given = [*call.args, *(keyword.value for keyword in call.keywords)]
            chooses = name.endswith("multiprocessing.set_start_method") or name in _SPAWNERS
            if chooses and "fork" not in map(key_of, given):
                return True
    return False
