"""The run-time objects that the call graph follows, and the frames in which code is evaluated."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from codedag_lint.analysis.names import External, Package, lineage
from codedag_lint.analysis.scopes import Scope


class Supplied(NamedTuple):
    """An expression, with the frame in which it is evaluated."""

    node: ast.expr
    frame: Frame


@dataclass(frozen=True, slots=True)
class Arguments:
    positional: tuple[Supplied, ...] = ()
    keywords: tuple[tuple[str, Supplied], ...] = ()
    #: False if `*args` or `**kwargs` may hold more than is listed.
    complete: bool = True

    def __add__(self, later: Arguments) -> Arguments:
        if self is _NO_ARGUMENTS:
            return later
        return Arguments(
            self.positional + later.positional,
            self.keywords + later.keywords,
            self.complete and later.complete,
        )

    def get(self, index: int | None, name: str) -> list[Supplied]:
        """What a parameter may be given. `**kwargs` can offer several values for one name."""
        if index is not None and index < len(self.positional):
            return [self.positional[index]]
        return [supplied for keyword, supplied in self.keywords if keyword == name]

    @property
    def everything(self) -> list[Supplied]:
        return [*self.positional, *(supplied for _, supplied in self.keywords)]


_NO_ARGUMENTS = Arguments()


@dataclass(slots=True, eq=False)
class Frame:
    """A scope as entered by one call or, without arguments, by any call."""

    scope: Scope
    arguments: Arguments | None = None
    #: What a method's first parameter is.
    receiver: Instance | Callee | None = None
    #: The frame that a closure or comprehension was made in.
    outer: Frame | None = None
    depth: int = 0


@dataclass(frozen=True, slots=True)
class Callee:
    """A function, method, class or other library object."""

    target: Scope | External
    receiver: Instance | Callee | None = None
    outer: Frame | None = None
    #: What `functools.partial` has filled in.
    preset: Arguments = _NO_ARGUMENTS


@dataclass(frozen=True, slots=True)
class Instance:
    """An object of a project class, or whatever a library call returns."""

    maker: Scope | External
    #: None for any instance of the class.
    arguments: Arguments | None = None

    @property
    def classes(self) -> tuple[Scope | External, ...]:
        return lineage(self.maker) if isinstance(self.maker, Scope) else (self.maker,)

    @property
    def library_names(self) -> list[str]:
        return [each.name for each in self.classes if isinstance(each, External)]


@dataclass(frozen=True, slots=True)
class Constant:
    value: object


@dataclass(frozen=True, slots=True)
class Items:
    """A list, tuple or dict. A key is an index, a dict's key, or None if it is not known."""

    entries: tuple[tuple[object, Supplied], ...]


@dataclass(frozen=True, slots=True)
class Unknown:
    pass


Value = Callee | Instance | Constant | Items | Package | Unknown
Values = tuple[Value, ...]
UNKNOWN: Values = (Unknown(),)
_MAX_VALUES = 64


def union(groups: Iterable[Iterable[Value]]) -> Values:
    values = tuple(chain.from_iterable(groups))
    if len(values) > 1:  # Hashing a value goes through all of its arguments.
        values = tuple(dict.fromkeys(values))
    return values if len(values) <= _MAX_VALUES else values[:_MAX_VALUES] + UNKNOWN


def is_of_project(value: Value) -> bool:
    if isinstance(value, Callee):
        return isinstance(value.target, Scope)
    return isinstance(value, Instance) and isinstance(value.maker, Scope)
