"""Chooses the functions that a graph shows."""

import re
import sys
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from codedag_lint.catalog.errors import nearest
from codedag_lint.tracing.events import Spot
from codedag_lint.tracing.members import members_of
from codedag_lint.tracing.user_code import is_user_file, is_user_namespace

_KEYS = ("include_patterns", "exclude_patterns", "include_modules", "exclude_modules")
#: A pattern with one of these is a regular expression, and any other a shell pattern.
_REGULAR = re.compile(r"[\^$\\|+(){}]|\.[*?]")


class FilterConfig(dict[str, list[str]]):
    """A dictionary of the four lists, which are also its attributes."""

    def __init__(
        self,
        include_patterns: Iterable[str] | Mapping[str, Any] | None = None,
        exclude_patterns: Iterable[str] | None = None,
        include_modules: Iterable[str] | None = None,
        exclude_modules: Iterable[str] | None = None,
    ) -> None:
        lists = include_patterns, exclude_patterns, include_modules, exclude_modules
        given: dict[str, Any] = dict(zip(_KEYS, lists, strict=True))
        if isinstance(include_patterns, Mapping):
            given |= {"include_patterns": None, **include_patterns}
        super().__init__({key: _strings(key, value) for key, value in given.items()})

    def __getattr__(self, name: str) -> list[str]:
        if name not in _KEYS:
            raise AttributeError(f"A FilterConfig has no {name!r}.")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = _strings(name, value)


def _strings(key: str, value: Any) -> list[str]:
    if key not in _KEYS:
        raise ValueError(f"{key!r} is not one of a filter's keys {_KEYS}.{nearest(key, _KEYS)}")
    value = [] if value is None else [value] if isinstance(value, str) else value
    items = list(value) if isinstance(value, Iterable) else [value]
    if not all(isinstance(each, str) for each in items):
        raise TypeError(f"`{key}` must be a list of strings, not {value!r}.")
    return items


def is_in_module(module: str, name: str) -> bool:
    return fnmatchcase(module, name) or module.startswith(f"{name}.")


def _expression(pattern: str) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern) if _REGULAR.search(pattern) else None
    except re.error as error:
        if pattern.startswith("*"):
            return None
        raise ValueError(f"The pattern {pattern!r} is not valid: {error}.") from None


def _matches(pattern: str, names: Iterable[str]) -> bool:
    expression = _expression(pattern)
    return any(
        fnmatchcase(each, pattern) or (expression and expression.match(each)) for each in names
    )


class FunctionFilter:
    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        if config is not None and not isinstance(config, Mapping):
            raise TypeError(f"A filter takes a FilterConfig or a dictionary, not {config!r}.")
        self.config = FilterConfig(config)
        for pattern in (*self.config.include_patterns, *self.config.exclude_patterns):
            _expression(pattern)

    def should_trace(self, func_name: str, module: str) -> bool:
        """An exclusion wins. Each list of inclusions that is not empty must match."""
        config, names = self.config, _spellings(func_name, module)
        patterns, modules = config.include_patterns, config.include_modules
        return (
            not self.excludes(func_name, module)
            and (not patterns or any(_matches(each, names) for each in patterns))
            and (not modules or any(is_in_module(module or "", each) for each in modules))
        )

    def excludes(self, func_name: str, module: str) -> bool:
        names = _spellings(func_name, module)
        by_name = any(_matches(each, names) for each in self.config.exclude_patterns)
        return by_name or any(is_in_module(module or "", e) for e in self.config.exclude_modules)


def _spellings(name: str, module: str) -> set[str]:
    full = name if not module or name.startswith(f"{module}.") else f"{module}.{name}"
    return {name, name.rpartition(".")[2], full}


class Selection:
    """Applies a filter and a depth to the stages of a `with` block that ran in `around`."""

    def __init__(self, chosen: FunctionFilter, max_depth: int, around: Spot | None) -> None:
        self._filter, self._max_depth, self._around = chosen, max_depth, around
        self._patterns = FunctionFilter({"include_patterns": chosen.config.include_patterns})
        named = chosen.config.include_modules
        #: To name a library adds it to the user's code. To name the user's modules picks those.
        self._is_picky = any(
            is_in_module(name, each) and is_user_namespace(members_of(module))
            for each in named
            for name, module in list(sys.modules.items())
        )

    def shows(self, spot: Spot) -> bool:
        if spot.kind == "function":
            return spot.depth < self._max_depth and self._passes(spot)
        if spot.depth > self._max_depth or self._filter.excludes(spot.name, spot.module):
            return False
        function = spot.parent
        while function and function.kind != "function":
            function = function.parent
        config = self._filter.config
        if function is None or (self._around and function.key == self._around.key):
            return self._patterns.should_trace(spot.name, spot.module)
        if self._filter.excludes(function.name, function.module):
            return False
        is_named = config.include_patterns and self._patterns.should_trace(spot.name, spot.module)
        return bool(is_named) or self._passes(function)

    def _passes(self, function: Spot) -> bool:
        name, module = function.name, function.module
        if self._is_picky or not is_user_file(function.span.filename):
            return self._filter.should_trace(name, module)
        return not self._filter.excludes(name, module) and self._patterns.should_trace(name, module)
