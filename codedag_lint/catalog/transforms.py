"""A plan's source transforms: edits that are made to a file as it is imported, and never saved."""

import hashlib
import os
import tokenize
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from codedag_lint.catalog.errors import PlanError, check_keys, expect


@dataclass(frozen=True)
class Splice:
    """Replaces a stretch of the text. Rows and characters count from 1, and the end is left out."""

    row: int
    column: int
    end_row: int
    end_column: int
    text: str


@dataclass(frozen=True)
class Transform:
    #: The rule whose fix it is.
    name: str
    filename: str
    #: `text_hash` of the whole file.
    hash: str
    edits: tuple[Splice, ...]

    @property
    def title(self) -> str:
        return f"the `{self.name}` transform of {self.filename}"


def text_hash(text: str) -> str:
    """Of a text whose lines end in line feeds."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _fields(row: Any, kind: Any, where: str) -> dict[str, Any]:
    expect(isinstance(row, Mapping), where, "an object", row)
    check_keys(row, [each.name for each in fields(kind)], f"{where}.")
    for each in fields(kind):
        key = f"{where}.{each.name}"
        if each.name not in row:
            raise PlanError(f"`{key}` is missing.")
        value = row[each.name]
        if each.type is int:
            expect(type(value) is int and value >= 1, key, "a whole number from 1", value)
        elif each.type is str:
            expect(type(value) is str, key, "a string", value)
        else:
            expect(isinstance(value, list | tuple), key, "an array", value)
    return dict(row)


def _transform(row: Any, where: str) -> Transform:
    table = _fields(row, Transform, where)
    listed = enumerate(table.pop("edits"))
    edits = tuple(Splice(**_fields(each, Splice, f"{where}.edits[{i}]")) for i, each in listed)
    ends = [end for e in edits for end in ((e.row, e.column), (e.end_row, e.end_column))]
    if any(first > second for first, second in pairwise(ends)):
        raise PlanError(f"`{where}.edits` must be in order, and must not overlap.")
    return Transform(**table, edits=edits)


def parse_transforms(rows: Any) -> tuple[Transform, ...]:
    """Raises PlanError."""
    expect(isinstance(rows, list | tuple), "transforms", "an array", rows)
    return tuple(_transform(row, f"transforms[{index}]") for index, row in enumerate(rows))


def planned_file(filename: str, folders: Sequence[Path], title: str) -> tuple[str, str]:
    """The real path and the text of a file that a plan names. Raises PlanError."""
    path = next(filter(os.path.isfile, (folder / filename for folder in folders)), None)
    if path is None:
        raise PlanError(f"The file of {title} does not exist.")
    try:
        with tokenize.open(path) as file:
            return os.path.realpath(path), file.read()
    except (OSError, SyntaxError, ValueError) as error:
        raise PlanError(f"The file of {title} cannot be read: {error}.") from None


def located_source(transform: Transform, folders: Sequence[Path]) -> tuple[Transform, str]:
    """With its file's real path, and that file's text. Raises PlanError if that has changed."""
    path, text = planned_file(transform.filename, folders, transform.title)
    if text_hash(text) != transform.hash:
        raise PlanError(f"The source of {transform.title} has changed since the plan was made.")
    return replace(transform, filename=path), text
