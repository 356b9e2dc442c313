"""Source lines with a place marked, and the lines that a fix would change."""

import re
from collections.abc import Iterator, Sequence

from codedag_lint.catalog.finding import Edit, Place, Position
from codedag_lint.reporting.report import Document
from codedag_lint.reporting.terminal import Style, printable, width

_MAX_ROWS = 6
_MAX_COLUMNS = 160
_IMPORT = re.compile(r"[\s;]*(import|from [\w.]+ import) ")


def _shown(text: str) -> str:
    return printable(text.rstrip("\r\n").replace("\t", "    ").replace("\f", ""))


def _clipped(text: str) -> str:
    return text if len(text) <= _MAX_COLUMNS else text[:_MAX_COLUMNS] + "..."


def _marked(line: str, start: int, end: int) -> tuple[str, str]:
    """A line and the carets under it. A long line is cut around the mark."""
    before, inside, after = _shown(line[:start]), _shown(line[start:end]), _shown(line[end:])
    if len(before) > _MAX_COLUMNS * 3 // 4 and len(before + inside + after) > _MAX_COLUMNS:
        before = "..." + before[-_MAX_COLUMNS // 4 :]
    carets = "^" * max(width(inside[: _MAX_COLUMNS - len(before)]), 1)
    # A command to CI may lie across the edge of the mark.
    return _clipped(printable(before + inside + after)), " " * width(before) + carets


def excerpt(document: Document, place: Place, style: Style, colour: str) -> Iterator[str]:
    """The carets are under the first line. A bar marks the further lines of the place."""
    _, start, end = place
    first = document.line(start.row)
    if not first.strip():
        return
    cell = document.cell(start.row)
    shift = start.row - cell[1] if cell else 0
    last = min(end.row - (end.column == 1 and end.row > start.row), start.row + _MAX_ROWS - 1)
    digits = max(len(str(last - shift)), 3)

    def gutter(label: object) -> str:
        return style.paint(f" {label:>{digits}} |", "dim")

    stop = end.column - 1 if end.row == start.row else len(first)
    line, carets = _marked(first, start.column - 1, stop)
    yield f"{gutter(start.row - shift)} {line}"
    yield f"{gutter('')} {style.paint(carets, 'bold', colour)}"
    for row in range(start.row + 1, last + 1):
        yield f"{gutter(row - shift)} {_clipped(_shown(document.line(row)))}".rstrip()
    if end.row > last + (end.column == 1):
        yield gutter("...")


def _hunks(edits: Sequence[Edit]) -> list[list[Edit]]:
    """Edits that share a row go together."""
    hunks: list[list[Edit]] = []
    for edit in sorted(set(edits)):
        if hunks and edit.start.row <= hunks[-1][-1].end.row:
            hunks[-1].append(edit)
        else:
            hunks.append([edit])
    return hunks


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text.rstrip("\r\n"))


def fix_preview(document: Document, edits: Sequence[Edit], style: Style) -> Iterator[str]:
    """Imports are left out: they are the same for every fix."""
    from difflib import SequenceMatcher

    for hunk in _hunks([edit for edit in edits if not _IMPORT.match(edit.content)] or edits):
        top, bottom = Position(hunk[0].start.row, 1), Position(hunk[-1].end.row + 1, 1)
        new, done = "", top
        for start, end, content in hunk:
            new, done = new + document.between(done, start) + content, end
        before = _lines(document.between(top, bottom))
        after = _lines(new + document.between(done, bottom))
        for tag, old_start, old_end, start_at, end_at in SequenceMatcher(
            None, before, after
        ).get_opcodes():
            if tag != "equal":
                for line in before[old_start:old_end]:
                    yield style.paint(f"     - {_clipped(_shown(line))}", "red")
                for line in after[start_at:end_at]:
                    yield style.paint(f"     + {_clipped(_shown(line))}", "green")
