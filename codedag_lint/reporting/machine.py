"""The formats `json` and `github`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codedag_lint.catalog.finding import Finding, Fix, Place, Severity
from codedag_lint.reporting.human import tallies
from codedag_lint.reporting.report import Report, Spot, shown_path
from codedag_lint.reporting.terminal import printable

_COMMANDS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.ADVICE: "notice"}


def _span(spot: Spot) -> dict[str, Any]:
    cell = {"cell": spot.cell} if spot.cell else {}
    return {**cell, "location": spot.start._asdict(), "end_location": spot.end._asdict()}


def _fix(report: Report, path: Path, fix: Fix) -> dict[str, Any]:
    return {
        "applicability": "safe" if fix.safe else "unsafe",
        "message": fix.message,
        "edits": [
            {"content": content, **_span(report.spot(Place(path, start, end)))}
            for start, end, content in sorted(set(fix.edits))
        ],
    }


def _related(message: str, spot: Spot) -> dict[str, Any]:
    span = _span(spot)
    del span["end_location"]
    return {"message": message, "filename": spot.filename, **span}


def _finding(report: Report, finding: Finding) -> dict[str, Any]:
    spot = report.spot(finding.place)
    return {
        "code": finding.code,
        "name": finding.name,
        "severity": finding.severity,
        "message": finding.message,
        "filename": spot.filename,
        **_span(spot),
        "related": [_related(message, report.spot(place)) for message, place in finding.related],
        "fix": finding.fix and _fix(report, finding.place.path, finding.fix),
        **({"refusal": finding.refusal} if finding.refusal else {}),
    }


def as_json(report: Report) -> str:
    return json.dumps([_finding(report, finding) for finding in report.findings], indent=2)


def statistics_as_json(report: Report) -> str:
    rows = [
        {"code": finding.code, "name": finding.name, "count": count, "fixable_count": fixable}
        for finding, count, fixable in tallies(report)
    ]
    return json.dumps(rows, indent=2)


def _escaped(text: str, also: str = "") -> str:
    """As GitHub's workflow commands want it, so that no name can start a command of its own."""
    return printable(text.translate({ord(char): f"%{ord(char):02X}" for char in f"%\r\n{also}"}))


def as_github(report: Report) -> Iterator[str]:
    for finding in report.findings:
        spot = report.spot(finding.place)
        fields: dict[str, object] = {
            "title": f"codedag-lint ({finding.code} {finding.name})",
            "file": shown_path(finding.place.path, report.root),
        }
        if spot.cell is None:  # A cell's rows are not those of the file.
            fields |= {"line": spot.start.row, "endLine": spot.end.row}
            if spot.start.row == spot.end.row:  # GitHub drops columns that span lines.
                fields |= {"col": spot.start.column, "endColumn": spot.end.column}
        lines = [f"{spot}: {finding.code} {finding.message}"]
        lines += [f"{report.spot(place)}: {message}" for message, place in finding.related]
        properties = ",".join(
            f"{key}={_escaped(str(value), ':,')}" for key, value in fields.items()
        )
        message = "%0A".join(map(_escaped, lines))
        yield f"::{_COMMANDS[finding.severity]} {properties}::{message}"
