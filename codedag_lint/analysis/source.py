"""A file's text and tree, and the ways between their coordinates."""

import ast
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from codedag_lint.catalog.finding import Edit, Place, Position

Located = ast.expr | ast.stmt | ast.arg | ast.alias | ast.keyword | ast.ExceptHandler

_LINE_END = re.compile(r"\r\n|\r|\n")


class SourceError(Exception):
    """A file that cannot be linted. `rule` is `syntax-error` or `unreadable-file`."""

    def __init__(self, rule: str, message: str, position: Position | None = None) -> None:
        super().__init__(message)
        self.rule = rule
        self.message = message
        self.position = position or Position(1, 1)


class SourceFile:
    """Decoded text, with its own line ends, and a tree whose positions are true to that text."""

    def __init__(self, path: Path, text: str, tree: ast.Module) -> None:
        self.path = path
        self.text = text
        self.tree = tree
        #: Stretches where the tree only stands in for the text, and which no fix may touch.
        self.masked: tuple[tuple[Position, Position], ...] = ()

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    @cached_property
    def newline(self) -> str:
        match = _LINE_END.search(self.text)
        return match.group() if match else "\n"

    def line(self, row: int) -> str:
        """One line with its line end. Past the last line it is empty."""
        return self.between(Position(row, 1), Position(row + 1, 1))

    def offset(self, position: Position) -> int:
        if position.row > len(self._line_starts):
            return len(self.text)
        return self._line_starts[position.row - 1] + position.column - 1

    def between(self, start: Position, end: Position) -> str:
        return self.text[self.offset(start) : self.offset(end)]

    def position(self, row: int, byte_column: int) -> Position:
        """Converts from `ast`, whose columns count UTF-8 bytes from 0."""
        line = self.line(row)
        if line.isascii():
            return Position(row, byte_column + 1)
        return Position(row, len(line.encode()[:byte_column].decode(errors="ignore")) + 1)

    def place(self, node: Located) -> Place:
        start = self.position(node.lineno, node.col_offset)
        end = self.position(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Place(self.path, start, end)

    def segment(self, node: Located) -> str:
        _, start, end = self.place(node)
        return self.between(start, end)

    def edited(self, edits: Iterable[Edit]) -> "SourceFile":
        """This file after edits that do not overlap, parsed again. Raises SourceError."""
        pieces, done = [], 0
        for edit in sorted(set(edits)):
            pieces += [self.text[done : self.offset(edit.start)], edit.content]
            done = self.offset(edit.end)
        text = "".join([*pieces, self.text[done:]])
        return SourceFile(self.path, text, ast.parse(text))
