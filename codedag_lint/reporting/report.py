"""The findings of a run, and how to name their places to a user."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from codedag_lint.catalog.finding import Finding, Place, Position


class Document(Protocol):
    """The text that findings point into."""

    def line(self, row: int) -> str: ...

    def between(self, start: Position, end: Position) -> str: ...

    def cell(self, row: int) -> tuple[int, int] | None: ...


class Spot(NamedTuple):
    """A place as its user knows it. In a notebook, rows count from the top of the cell."""

    filename: str
    cell: int | None
    start: Position
    end: Position

    def __str__(self) -> str:
        cell = f"cell {self.cell}:" if self.cell else ""
        return f"{self.filename}:{cell}{self.start.row}:{self.start.column}"


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def shown_path(path: Path, cwd: Path) -> str:
    """Relative if it is under the current folder, and with `/` on every system."""
    name = (path.relative_to(cwd) if path.is_relative_to(cwd) else path).as_posix()
    # GitHub Actions takes a line that starts with `::` for a command.
    return f"./{name}" if name.lstrip().startswith("::") else name


class Report:
    def __init__(
        self,
        findings: Sequence[Finding],
        cwd: Path,
        documents: Callable[[Path], Document | None],
        allows_unsafe: Callable[[Path], bool],
    ) -> None:
        self.findings = findings
        self.cwd = cwd
        self.document = lru_cache(maxsize=16)(documents)
        self._allows_unsafe = allows_unsafe

    @cached_property
    def root(self) -> Path:
        """The repository's top folder, or else the current one. Services read paths from there."""
        folders = (self.cwd, *self.cwd.parents)
        return next((each for each in folders if os.path.exists(each / ".git")), self.cwd)

    def can_fix(self, finding: Finding) -> bool:
        """Whether `--fix` would, with the present settings."""
        fix = finding.fix
        return fix is not None and (fix.safe or self._allows_unsafe(finding.place.path))

    def spot(self, place: Place) -> Spot:
        path, start, end = place
        name = shown_path(path, self.cwd)
        document = self.document(path) if is_notebook(path) else None
        cell = document.cell(start.row) if document else None
        if cell is None:
            return Spot(name, None, start, end)
        number, row = cell
        end_row = row + end.row - start.row
        return Spot(name, number, Position(row, start.column), Position(end_row, end.column))
