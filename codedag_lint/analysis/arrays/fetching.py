"""Datasets, and the code that only they run, which is therefore in a DataLoader's worker."""

from codedag_lint.analysis.calls import call_sites
from codedag_lint.analysis.memo import remembered
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.transforms import transform_steps
from codedag_lint.analysis.workers import FETCHES, is_dataset_class


def is_dataset(scope: Scope) -> bool:
    """A loader takes any class with these methods, so its name counts as well as its bases."""
    if not scope.is_class or scope.bindings.keys().isdisjoint(FETCHES):
        return False
    return is_dataset_class(scope) or "Dataset" in scope.name


def is_only_fetched(scope: Scope) -> bool:
    return scope.host.is_function and _is_only_fetched(scope.host, scope)


@remembered(False)
def _is_only_fetched(function: Scope, _scope: Scope) -> bool:
    assert function.parent
    if function.name in FETCHES:
        return is_dataset(function.parent)
    if not function.module.mentioning("DataLoader"):
        return False
    if callers := [scope for _, scope in call_sites(function) if scope.host is not function]:
        return all(map(is_only_fetched, callers))
    return bool(transform_steps(function))
