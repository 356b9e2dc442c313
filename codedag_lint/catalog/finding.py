"""What a check reports."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    ADVICE = "advice"


class Position(NamedTuple):
    """A 1-based row, and a 1-based column counted in characters."""

    row: int
    column: int


class Place(NamedTuple):
    """A stretch of a file. The path is absolute and the end is exclusive."""

    path: Path
    start: Position
    end: Position


class Related(NamedTuple):
    message: str
    place: Place


class Edit(NamedTuple):
    """Replaces the text from `start` up to `end` in the file of the finding."""

    start: Position
    end: Position
    content: str


@dataclass(frozen=True)
class Fix:
    """A rewrite that is complete alone. Fixes may share an identical edit, such as an import."""

    message: str
    edits: tuple[Edit, ...]
    safe: bool = True
    #: Of the fixes of one file that share a group, apply one and lint again: each changes the rest.
    group: int | None = None


@dataclass(frozen=True)
class Finding:
    code: str
    name: str
    severity: Severity
    message: str
    place: Place
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
    #: Why there is no fix, where a user would expect one.
    refusal: str | None = None
    #: For a finding in another file than the one checked: the place in the checked file that leads
    #: there. It is reported instead of `place` when that other file is not being linted.
    anchor: Place | None = None
    #: Findings with one subject are the parts of one fix in several files, and are reported as one.
    subject: Place | None = None
