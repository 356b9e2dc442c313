"""Finds and replaces the deferred images in a sample, or in the arguments of a call."""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable
from typing import Any

from . import permits

#: The keys and indices that lead to a part of a sample.
Path = tuple[Any, ...]
#: Stands in a path for any field of a dataclass.
FIELD = object()
#: The linter follows an image through fewer containers than this.
_MAX_DEPTH = 6
#: An argument may be the index of a whole dataset. One that holds an image is written out.
_MAX_ARGUMENT = 256


class Pending:
    """A value that must be replaced before other code sees it. Test for one by `type` alone."""

    __slots__ = ()

    def _real(self) -> Any:
        raise NotImplementedError


def is_pending(value: object) -> bool:
    return issubclass(type(value), Pending)


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_make")


def is_collated_by_parts(value: object) -> bool:
    """Whether `default_collate` gives a batch in which the sample's own keys lead to each part."""
    kind = type(value)
    return kind in (tuple, list, dict, OrderedDict) or _is_named_tuple(kind)


def _parts(value: Any) -> Iterable[tuple[Any, Any]]:
    kind = type(value)
    if kind is dict or kind is OrderedDict:
        return value.items()  # type: ignore[no-any-return]
    if kind is tuple or kind is list or _is_named_tuple(kind):
        return enumerate(value)
    fields = getattr(kind, "__dataclass_fields__", ())
    return [(name, getattr(value, name, None)) for name in fields]


def _with(value: Any, changes: dict[Any, Any]) -> Any:
    kind = type(value)
    if issubclass(kind, tuple):
        items = [changes.get(index, item) for index, item in enumerate(value)]
        return tuple.__new__(kind, items)
    ledger = permits.fetch.ledger
    # Other code may have a dict that a tail has stored into, and must see all that happens to it.
    twin = value if ledger and id(value) in ledger.stored else copy.copy(value)
    for key, new in changes.items():
        if is_collated_by_parts(value):
            twin[key] = new
        else:
            object.__setattr__(twin, key, new)  # The dataclass may be frozen.
    return twin


def replaced(
    value: Any, change: Callable[[Any, Path], Any], path: Path = (), *, is_argument: bool = False
) -> Any:
    """With `change(part, path)` for each pending part. What holds none stays the same object."""
    if is_pending(value):
        return change(value, path)
    if is_argument and not (is_collated_by_parts(value) and len(value) <= _MAX_ARGUMENT):
        return value
    changes = {}
    for key, part in _parts(value) if len(path) < _MAX_DEPTH else ():
        if type(part) not in (int, float, str):
            inner = (*path, key if is_collated_by_parts(value) else FIELD)
            if (new := replaced(part, change, inner, is_argument=is_argument)) is not part:
                changes[key] = new
    return _with(value, changes) if changes else value


def finished(value: Any) -> Any:
    """An argument, with each deferred image as the user's own steps give it."""
    return replaced(value, lambda part, _: part._real(), is_argument=True)


def as_argument(result: Any) -> Any:
    """A result, with the images finished that would not be found in an argument."""
    if is_pending(result):
        return result
    found: set[Path] = set()

    def note(part: Pending, path: Path) -> Pending:
        found.add(path)
        return part

    replaced(result, note, is_argument=True)
    return finished_except(result, found)


def finished_except(value: Any, spared: Collection[Path], *, is_argument: bool = False) -> Any:
    """As `finished`, but for the images at these paths, in which `...` stands for any key."""
    if is_pending(value) and () in spared:
        return value

    def change(part: Pending, path: Path) -> Any:
        return part if any(_leads_to(each, path) for each in spared) else part._real()

    return replaced(value, change, is_argument=is_argument)


def _leads_to(pattern: Path, path: Path) -> bool:
    pairs = zip(pattern, path, strict=False)
    return len(pattern) == len(path) and all(key is ... or key == given for key, given in pairs)


def paths(keys: Iterable[Any]) -> tuple[Path, ...]:
    """A path of one key is written as that key."""
    return tuple(key if type(key) is tuple else (key,) for key in keys)


def placed(batch: Any, path: Path, part: Any) -> Any:
    """A collated batch with `part` at the end of the path."""
    if not path:
        return part
    return _with(batch, {path[0]: placed(batch[path[0]], path[1:], part)})
