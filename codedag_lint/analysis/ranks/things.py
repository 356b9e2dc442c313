"""The functions and objects that rank flow follows."""

from __future__ import annotations

from dataclasses import dataclass

from codedag_lint.analysis.ranks.events import Event
from codedag_lint.analysis.ranks.values import Mark, Value
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.libraries import Behaviour


@dataclass(frozen=True, slots=True)
class Function:
    """A function or class of the project."""

    scope: Scope
    receiver: Value | None = None
    #: The variables of the scope around it that it reads.
    captured: tuple[tuple[str, Value], ...] = ()
    #: Its decorators have been applied already, or are being applied.
    bare: bool = False
    #: The role of a library's decorator that runs it on some ranks only.
    only: str = ""
    #: What `functools.partial` has filled in.
    preset: Given | None = None


@dataclass(frozen=True, slots=True)
class Given:
    """The arguments of a call."""

    positional: tuple[Value, ...] = ()
    keywords: tuple[tuple[str, Value], ...] = ()
    #: False if `*args` or `**kwargs` may hold more.
    complete: bool = True

    def get(self, index: int | None, name: str) -> Value | None:
        if index is not None and index < len(self.positional):
            return self.positional[index]
        return next((value for keyword, value in self.keywords if keyword == name), None)

    @property
    def everything(self) -> list[Value]:
        return [*self.positional, *(value for _, value in self.keywords)]

    @property
    def sized(self) -> Mark:
        """What a call makes of the world size is taken to be divisible by it."""
        return Mark.WORLD if any(Mark.WORLD in e.marks for e in self.everything) else Mark.NONE


@dataclass(frozen=True, slots=True)
class Library:
    """A library's function, or a member of one of its objects."""

    name: str
    behaviour: Behaviour | None = None
    receiver: Value | None = None
    #: The keywords that `functools.partial` has filled in.
    preset: tuple[tuple[str, Value], ...] = ()


@dataclass(frozen=True, slots=True)
class Object:
    """An instance of a project's class, of a type in the libraries' tables, or of both."""

    cls: Scope | None = None
    type_name: str = ""
    #: The members that have lost their role.
    off: frozenset[str] = frozenset()
    has_buffers: bool = False
    training: bool = True


@dataclass(frozen=True, slots=True)
class Record:
    """A class that `namedtuple` made."""

    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Shard:
    """A sampler, dataset or loader that gives each rank its own items."""


@dataclass(frozen=True, slots=True)
class Manager:
    """A context manager that is yet to be entered."""

    #: Those of a generator, with a `yield` event where the block runs.
    events: tuple[Event, ...] = ()
    role: str = ""
