"""Memoisation for analyses that recurse over code, which may itself be recursive."""

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import TypeVar

from codedag_lint.analysis.scopes import Scope

_Key = TypeVar("_Key", bound=Hashable)
_Result = TypeVar("_Result")

#: How many questions may be open at once. It keeps any chain of values within Python's stack.
MAX_DEPTH = 80
#: After this many searches of a module's text, one table of the whole module costs less.
_FEW_SEARCHES = 8


def remembered(
    unknown: _Result, *, reserve: int = 0
) -> Callable[[Callable[[_Key, Scope], _Result]], Callable[[_Key, Scope], _Result]]:
    """Caches `function(key, scope)` on the module. A cycle or too long a chain gives `unknown`.

    What is built on that `unknown` is cached too. So a question that every analysis relies on has
    a `reserve` of depth, lest one that asks from the end of a long chain spoil it for the rest.
    """
    limit = MAX_DEPTH + reserve

    def decorate(function: Callable[[_Key, Scope], _Result]) -> Callable[[_Key, Scope], _Result]:
        @wraps(function)
        def answer(key: _Key, scope: Scope) -> _Result:
            memo: dict[_Key, _Result] = scope.module.memo[function]
            known = memo.get(key, memo)
            if known is not memo:
                return known  # type: ignore[return-value]
            project = scope.module.project
            if project.depth >= limit:
                return unknown
            memo[key] = unknown
            project.depth += 1
            try:
                result = memo[key] = function(key, scope)
            finally:
                project.depth -= 1
            return result

        return answer

    return decorate


def per_scope(function: Callable[[Scope], _Result]) -> Callable[[Scope], _Result]:
    """Caches a function of a scope that never needs its own result."""

    @wraps(function)
    def answer(scope: Scope) -> _Result:
        memo: dict[Scope, _Result] = scope.module.memo[function]
        if scope not in memo:
            memo[scope] = function(scope)
        return memo[scope]

    return answer


def per_word(
    tabulate: Callable[[Sequence[Scope]], _Result],
) -> Callable[[Scope, tuple[str, ...]], _Result]:
    """Caches a table of a module's scopes, of which only the entries for some words are read.

    It is made from the scopes that have those words, so a file that is opened for the sake of one
    name is not indexed as a whole.
    """

    def answer(module_scope: Scope, words: tuple[str, ...]) -> _Result:
        module = module_scope.module
        memo: dict[tuple[str, ...] | None, _Result] = module.memo[tabulate]
        is_worth_it = len(memo) < _FEW_SEARCHES and not module.is_indexed
        key = words if words in memo or is_worth_it else None
        if key not in memo:
            memo[key] = tabulate(list(module_scope.walk_with(*key)) if key else module.scopes)
        return memo[key]

    return answer
