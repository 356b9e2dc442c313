"""A file's text and tree, and the ways between their coordinates."""

import ast
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from codedag_lint.analysis.encoding import UTF8, Codec
from codedag_lint.analysis.lazy import lazy
from codedag_lint.catalog.finding import Edit, Place, Position

if TYPE_CHECKING:
    from codedag_lint.analysis.notebook import Notebook

Located = ast.expr | ast.stmt | ast.arg | ast.alias | ast.keyword | ast.ExceptHandler
#: The offsets of a start and of an exclusive end.
Span = tuple[int, int]

LINE_END = re.compile(r"\r\n|\r|\n")


class SourceError(Exception):
    """A file that cannot be linted. `rule` is `syntax-error` or `unreadable-file`."""

    def __init__(self, rule: str, message: str, position: Position | None = None) -> None:
        super().__init__(message)
        self.rule = rule
        self.message = message
        self.position = position or Position(1, 1)


def too_deep() -> SourceError:
    return SourceError(
        "unreadable-file",
        "The code passes the nesting limit: split its longest chain of operators, calls or `elif`",
    )


class SourceText:
    """Decoded text, with its own line ends. That of a notebook is its Python cells, joined."""

    def __init__(
        self, path: Path, text: str, codec: Codec = UTF8, notebook: "Notebook | None" = None
    ) -> None:
        self.path = path
        self.text = text
        self.codec = codec
        self.notebook = notebook

    @lazy
    def _line_starts(self) -> list[int]:
        if "\r" not in self.text:
            lengths = [len(line) + 1 for line in self.text.split("\n")]
            return [0, *accumulate(lengths[:-1])]
        return [0, *(match.end() for match in LINE_END.finditer(self.text))]

    @lazy
    def newline(self) -> str:
        match = LINE_END.search(self.text)
        return match.group() if match else "\n"

    @property
    def without_magics(self) -> str:
        """The text with stand-ins of equal length for IPython's own syntax."""
        return self.notebook.masked[0] if self.notebook else self.text

    @lazy
    def _searched(self) -> str:
        """The same rows, with names spelt as the parser takes them, and one kind of line end."""
        text = self.text if self.text.isascii() else unicodedata.normalize("NFKC", self.text)
        return LINE_END.sub("\n", text) if "\r" in text else text

    def rows_with(self, word: str) -> list[int]:
        """In order, the rows that have `word`, be it in a comment or within a longer word."""
        text, rows, row, done = self._searched, [], 1, 0
        while (start := text.find(word, done)) >= 0:
            row += text.count("\n", done, start)
            rows.append(row)
            row, done = row + 1, text.find("\n", start) + 1 or len(text) + 1
        return rows

    def line(self, row: int) -> str:
        """One line with its line end. Past the last line it is empty."""
        return self.between(Position(row, 1), Position(row + 1, 1))

    def offset(self, position: Position) -> int:
        if position.row > len(self._line_starts):
            return len(self.text)
        return self._line_starts[position.row - 1] + position.column - 1

    def position_at(self, offset: int) -> Position:
        row = bisect_right(self._line_starts, offset)
        return Position(row, offset - self._line_starts[row - 1] + 1)

    def between(self, start: Position, end: Position) -> str:
        return self.text[self.offset(start) : self.offset(end)]

    def cell(self, row: int) -> tuple[int, int] | None:
        """In a notebook, the number of the cell that holds a row, and the row within it."""
        return self.notebook.locate(row) if self.notebook else None

    def stored_text(self) -> str:
        """What the file holds: for a notebook, the JSON."""
        return self.notebook.to_json() if self.notebook else self.text

    def to_bytes(self) -> bytes:
        """Raises UnicodeError if the file's encoding cannot spell the text."""
        return self.codec.encode(self.stored_text())

    def edited(self, edits: Iterable[Edit]) -> "SourceFile":
        """This file after edits that do not overlap, parsed again. Raises SourceError."""
        from codedag_lint.analysis.parsing import parse

        changes = [
            (self.offset(edit.start), self.offset(edit.end), edit.content)
            for edit in sorted(set(edits))
        ]
        notebook = self.notebook.edited(changes) if self.notebook else None
        text = notebook.text if notebook else spliced(self.text, changes)
        return parse(SourceText(self.path, text, self.codec, notebook))


class SourceFile(SourceText):
    """Text, and a tree whose positions are true to it."""

    def __init__(
        self,
        path: Path,
        text: str,
        tree: ast.Module,
        codec: Codec = UTF8,
        notebook: "Notebook | None" = None,
    ) -> None:
        super().__init__(path, text, codec, notebook)
        self.tree = tree
        #: Stretches where the tree only stands in for the text, and which no fix may touch.
        self.masked: tuple[tuple[Position, Position], ...] = ()
        self._parsed = text

    def mask(self, parsed: str, spans: Iterable[Span]) -> None:
        """Records that the tree is of `parsed`, which differs from the text only in `spans`."""
        self._parsed = parsed
        self.masked = tuple(
            (self.position_at(start), self.position_at(end)) for start, end in sorted(spans)
        )

    def position(self, row: int, byte_column: int) -> Position:
        """Converts from `ast`, whose columns count UTF-8 bytes from 0."""
        start = self.offset(Position(row, 1))
        before = self._parsed[start : start + byte_column]
        if before.isascii():
            return Position(row, byte_column + 1)
        return Position(row, len(before.encode()[:byte_column].decode(errors="ignore")) + 1)

    def place(self, node: Located) -> Place:
        start = self.position(node.lineno, node.col_offset)
        end = self.position(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Place(self.path, start, end)

    def segment(self, node: Located) -> str:
        _, start, end = self.place(node)
        return self.between(start, end)


def spliced(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """The text with each `(start, end, content)` put in. They are in order and do not overlap."""
    pieces, done = [], 0
    for start, end, content in changes:
        pieces += [text[done:start], content]
        done = end
    return "".join([*pieces, text[done:]])
