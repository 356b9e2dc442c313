"""Compiles a file with a transform's edits, and with the positions of the file as it is.

So tracebacks, `inspect` and a plan's sites all still point at the user's own lines.
"""

import ast
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from types import CodeType

from codedag_lint.catalog.transforms import Splice


class _Text:
    """Offsets count UTF-8 bytes, as the columns of `ast` do."""

    def __init__(self, data: bytes) -> None:
        self.data, self._lines = data, data.split(b"\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines[:-1])]

    def offset(self, row: int, column: int) -> int:
        return self._starts[row - 1] + column

    def offset_of_character(self, row: int, column: int) -> int:
        if row > len(self._lines) or column > len(line := self._lines[row - 1].decode()) + 1:
            raise ValueError(f"it has no column {column} on line {row}")
        return self.offset(row, len(line[: column - 1].encode()))

    def position(self, offset: int) -> tuple[int, int]:
        row = bisect_right(self._starts, offset)
        return row, offset - self._starts[row - 1]


def compile_edited(text: str, edits: Sequence[Splice], filename: str) -> CodeType:
    """Raises SyntaxError and ValueError."""
    old, data, done = _Text(text.encode()), bytearray(), 0
    # For each stretch of the new text: where it starts, and the offsets that it stands for.
    starts: list[int] = []
    spans: list[tuple[int, int]] = []

    def add(piece: bytes, first: int, last: int) -> None:
        starts.append(len(data))
        spans.append((first, last))
        data.extend(piece)

    for edit in edits:
        start = old.offset_of_character(edit.row, edit.column)
        add(old.data[done:start], done, start)
        done = old.offset_of_character(edit.end_row, edit.end_column)
        add(edit.text.encode(), start, done)
    add(old.data[done:], done, len(old.data))
    new = _Text(bytes(data))

    def as_written(row: int, column: int) -> tuple[int, int]:
        offset = new.offset(row, column)
        index = bisect_right(starts, offset) - 1
        first, last = spans[index]
        return old.position(min(first + offset - starts[index], last))

    tree = ast.parse(data.decode(), filename)
    for node in ast.walk(tree):
        if "end_lineno" in (place := vars(node)):
            place["lineno"], place["col_offset"] = as_written(place["lineno"], place["col_offset"])
            end = as_written(place["end_lineno"], place["end_col_offset"])
            place["end_lineno"], place["end_col_offset"] = end
    return compile(tree, filename, "exec", dont_inherit=True)
