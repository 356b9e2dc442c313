"""A Jupyter notebook as one Python text, and the way back to its JSON."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from codedag_lint.analysis.magics import is_python, mask_magics
from codedag_lint.analysis.source import LINE_END, SourceError, Span, spliced, too_deep

_GAP = re.compile(r"[\s,:]*")
_CODE_LINE = re.compile(r"^[ \t]*[^#\s]", re.MULTILINE)


class Cell(NamedTuple):
    #: From 1, counting cells of every type.
    number: int
    source: str
    edited: bool = False


def _invalid(cause: str) -> SourceError:
    return SourceError("unreadable-file", f"Not a valid notebook: {cause}")


def _language(document: dict[str, Any]) -> str:
    for section, key in (("language_info", "name"), ("kernelspec", "language")):
        try:
            return str(document["metadata"][section][key]).lower() or "python"
        except (KeyError, TypeError):
            continue
    return "python"


def _python_cells(cells: list[Any]) -> Iterator[Cell]:
    for number, cell in enumerate(cells, 1):
        if not isinstance(cell, dict) or "cell_type" not in cell:
            raise _invalid(f"cell {number} has no `cell_type`")
        if cell["cell_type"] in ("markdown", "raw"):
            continue
        if cell["cell_type"] != "code":
            raise _invalid(f"the `cell_type` of cell {number} is not code, markdown or raw")
        source = cell.get("source")
        if isinstance(source, list) and all(isinstance(line, str) for line in source):
            source = "".join(source)
        if not isinstance(source, str):
            raise _invalid(f"the `source` of cell {number} is not text")
        if is_python(source):
            yield Cell(number, source)


def _items(text: str, start: int) -> list[tuple[Any, Span]]:
    """The items of the valid JSON array at `start`, or an object's keys and values in turn."""
    decoder, items, at = json.JSONDecoder(), [], start + 1
    while (gap := _GAP.match(text, at)) and text[gap.end()] not in "]}":
        value, at = decoder.raw_decode(text, gap.end())
        items.append((value, (gap.end(), at)))
    return items


def _member(text: str, start: int, key: str) -> Span:
    items = _items(text, start)
    return {name: span for (name, _), (_, span) in zip(items[::2], items[1::2], strict=True)}[key]


def _respelled(old: str, source: str) -> str:
    """JSON for a cell's source, laid out as `old` is. Unchanged lines keep their spelling."""
    if not old.startswith("["):
        return json.dumps(source, ensure_ascii=old.isascii())
    items = _items(old, 0)
    lines = re.findall(r"[^\n]*\n|[^\n]+", source)
    if not items or not lines:
        return json.dumps(lines)
    spellings = {line: old[start:end] for line, (start, end) in items}
    opening, closing = old[: items[0][1][0]], old[items[-1][1][1] :]
    separator = old[items[0][1][1] : items[1][1][0]] if len(items) > 1 else "," + opening[1:]
    spelled = (
        spellings.get(line) or json.dumps(line, ensure_ascii=old.isascii()) for line in lines
    )
    return opening + separator.join(spelled) + closing


class Notebook:
    def __init__(self, stored: str, cells: Iterable[Cell]) -> None:
        self._stored = stored
        self.cells = tuple(cells)
        self._chunks = [cell.source + "\n" for cell in self.cells]
        self.text = "".join(self._chunks)
        self._offsets = [0, *accumulate(map(len, self._chunks[:-1]))]
        heights = (len(LINE_END.findall(chunk)) for chunk in self._chunks[:-1])
        self._rows = list(accumulate(heights, initial=1))

    @classmethod
    def from_json(cls, stored: str) -> "Notebook":
        """One in another language has no cells. Raises SourceError."""
        if not stored.strip():  # Editors create notebooks as empty files.
            return cls(stored, ())
        try:
            document = json.loads(stored)
        except ValueError as error:
            raise _invalid(f"its JSON is broken ({error})") from error
        except RecursionError:
            raise _invalid("its JSON is nested too deeply") from None
        if isinstance(document, dict) and "worksheets" in document:
            raise _invalid("it is in format 3, so open and save it in Jupyter")
        if not isinstance(document, dict) or not isinstance(document.get("cells"), list):
            raise _invalid("it has no list of `cells`")
        in_python = "python" in _language(document)
        return cls(stored, _python_cells(document["cells"]) if in_python else ())

    @cached_property
    def masked(self) -> tuple[str, list[Span]]:
        """The text with stand-ins for its magics, and where they are. Raises SourceError."""
        pieces, spans = [], []
        for offset, chunk in zip(self._offsets, self._chunks, strict=False):
            try:
                code, magics = mask_magics(chunk)
            except RecursionError:
                raise too_deep() from None
            pieces.append(code)
            spans += [(offset + start, offset + end) for start, end in magics]
        return "".join(pieces), spans

    def locate(self, row: int) -> tuple[int, int] | None:
        if not self.cells:
            return None
        index = bisect_right(self._rows, row) - 1
        return self.cells[index].number, row - self._rows[index] + 1

    def _owner(self, start: int, end: int, content: str) -> int:
        """Lines put between two cells follow the code before them, if there is any."""
        index = bisect_right(self._offsets, start) - 1
        between = start == end == self._offsets[index] and content.endswith("\n")
        return index - 1 if between and _CODE_LINE.search(self.masked[0], 0, start) else index

    def edited(self, changes: Iterable[tuple[int, int, str]]) -> "Notebook":
        """After changes to `text`, given in order. Raises SourceError."""
        by_cell: dict[int, list[tuple[int, int, str]]] = {}
        for start, end, content in changes:
            index = self._owner(start, end, content)
            offset = self._offsets[index]
            if not self.cells or end > offset + len(self._chunks[index]):
                raise SourceError("syntax-error", "The edit does not lie within one cell")
            by_cell.setdefault(index, []).append((start - offset, end - offset, content))
        cells = list(self.cells)
        for index, own in by_cell.items():
            source = re.sub(r"\r?\n\Z", "", spliced(self._chunks[index], own))
            cells[index] = Cell(cells[index].number, source, edited=True)
        return Notebook(self._stored, cells)

    def to_json(self) -> str:
        """The stored text, changed only within the `source` of edited cells."""
        stored = self._stored
        edited = [cell for cell in self.cells if cell.edited]
        if not edited:
            return stored
        items = _items(stored, _member(stored, stored.index("{"), "cells")[0])
        changes = []
        for cell in edited:
            start, end = _member(stored, items[cell.number - 1][1][0], "source")
            changes.append((start, end, _respelled(stored[start:end], cell.source)))
        return spliced(stored, changes)
