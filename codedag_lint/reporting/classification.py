"""The answers of `--classify`, as lines, a table, JSON or CSV."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from codedag_lint.catalog.distributed import Answer, Kind, Use
from codedag_lint.reporting.report import shown_path
from codedag_lint.reporting.terminal import aligned, printable

_VERDICTS = {"zh": ("不涉及", "涉及"), "en": ("non-numeric", "numeric")}
_ARROW = " -> "
#: A longer way through wrappers is cut in the middle, except in JSON and CSV.
_SHOWN_WRAPPERS = 6


class Row(NamedTuple):
    #: The API as the user typed it or, for a use, its full name.
    label: str
    answer: Answer
    use: Use | None = None

    @property
    def numeric(self) -> bool:
        return self.answer.kind is Kind.REDUCTION

    def verdict(self, lang: str) -> str:
        return _VERDICTS[lang][self.numeric]


def _filename(use: Use) -> str:
    return shown_path(use.place.path, Path.cwd())


def _position(use: Use) -> tuple[int, int]:
    return use.cell[1] if use.cell else use.place.start.row, use.place.start.column


def _location(use: Use) -> str:
    cell = f":cell {use.cell[0]}" if use.cell else ""
    return "{}{}:{}:{}".format(_filename(use), cell, *_position(use))


def _how(use: Use) -> str:
    return "call" if use.called else "reference"


def _way(use: Use) -> str:
    way = use.wrappers
    if len(way) > _SHOWN_WRAPPERS:
        way = (*way[:3], f"({len(way) - 5} more)", *way[-2:])
    return _ARROW.join(way)


def as_lines(rows: Sequence[Row], lang: str) -> str:
    lines = []
    for row in rows:
        line = f"{row.label}:{row.verdict(lang)}"
        if use := row.use:
            details = [row.answer.kind.value]
            details += [] if use.called else ["reference"]
            details += [f"through {_way(use)}"] if use.wrappers else []
            line = f"{_location(use)}: {line} ({', '.join(details)})"
        lines.append(f"{printable(line)}\n")
    return "".join(lines)


def as_table(rows: Sequence[Row], lang: str) -> str:
    """Columns that would be empty are left out."""
    cells = [("Location", "API", "Answer", "Class", "Basis", "Use", "Through", "Evidence")]
    for row in rows:
        label, answer, use = row
        where, how, way = (_location(use), _how(use), _way(use)) if use else ("", "", "")
        evidence = _ARROW.join(answer.evidence)
        cells.append(
            (where, label, row.verdict(lang), answer.kind, answer.basis, how, way, evidence)
        )
    columns = [each for each in zip(*cells, strict=True) if any(each[1:])]
    return "".join(f"{line}\n" for line in aligned(zip(*columns, strict=True)))


def as_json(rows: Sequence[Row], lang: str) -> str:
    records = []
    for row in rows:
        record: dict[str, object] = {
            "api": row.label,
            "resolved": row.answer.api,
            "answer": row.verdict(lang),
            "numeric": row.numeric,
            "class": row.answer.kind,
            "basis": row.answer.basis,
            "evidence": row.answer.evidence,
        }
        if use := row.use:
            record |= {
                "filename": _filename(use),
                "cell": use.cell and use.cell[0],
                "location": dict(zip(("row", "column"), _position(use), strict=True)),
                "use": _how(use),
                "wrappers": use.wrappers,
            }
        records.append(record)
    return json.dumps(records, ensure_ascii=False, indent=2) + "\n"


def _inert(cell: object) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = printable(str(cell))
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text  # noqa: RUF001


def as_csv(rows: Sequence[Row], lang: str) -> str:
    """With the BOM by which Excel knows UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    header = ["api", "resolved", "answer", "class", "basis", "evidence"]
    if any(row.use for row in rows):
        header += ["filename", "cell", "row", "column", "use", "wrappers"]
    writer.writerow(header)
    for row in rows:
        label, answer, use = row
        cells: list[object] = [label, answer.api, row.verdict(lang), answer.kind, answer.basis]
        cells.append(_ARROW.join(answer.evidence))
        if use:
            cells += [_filename(use), use.cell[0] if use.cell else "", *_position(use)]
            cells += [_how(use), _ARROW.join(use.wrappers)]
        writer.writerow([*map(_inert, cells), *[""] * (len(header) - len(cells))])
    return f"\ufeff{text.getvalue()}"


FORMATS = {None: as_lines, "table": as_table, "json": as_json, "csv": as_csv}
