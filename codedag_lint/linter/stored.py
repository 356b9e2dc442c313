"""Findings as the cache's JSON holds them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from codedag_lint.catalog.finding import Edit, Finding, Fix, Place, Position, Related, Severity
from codedag_lint.catalog.rules import rule


def _dump_place(place: Place) -> list[Any]:
    return [str(place.path), *place.start, *place.end]


def _position(pair: Any) -> Position:
    row, column = pair
    return Position(max(int(row), 1), max(int(column), 1))


def _load_place(row: Any) -> Place:
    return Place(Path(row[0]), _position(row[1:3]), _position(row[3:]))


def dump_finding(finding: Finding) -> list[Any]:
    fix = finding.fix
    return [
        finding.code,
        finding.message,
        _dump_place(finding.place),
        [[message, _dump_place(place)] for message, place in finding.related],
        fix and [fix.message, fix.edits, fix.safe],
        finding.refusal,
        finding.anchor and _dump_place(finding.anchor),
        finding.subject and _dump_place(finding.subject),
        finding.severity,
    ]


def _load_fix(row: Any) -> Fix:
    message, rows, safe = row
    edits = tuple(Edit(_position(start), _position(end), str(text)) for start, end, text in rows)
    return Fix(str(message), edits, bool(safe))


def load_finding(row: Any) -> Finding:
    code, message, place, related, fix, refusal, anchor, subject, severity = row
    finding = rule(code).finding(
        str(message),
        _load_place(place),
        related=tuple(Related(str(text), _load_place(where)) for text, where in related),
        fix=_load_fix(fix) if fix else None,
        refusal=str(refusal) if refusal else None,
        anchor=_load_place(anchor) if anchor else None,
        subject=_load_place(subject) if subject else None,
    )
    # A check may give one finding another severity than its rule's.
    is_usual = severity == finding.severity
    return finding if is_usual else replace(finding, severity=Severity(severity))
