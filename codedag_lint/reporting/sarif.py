"""SARIF 2.1.0, for code scanning services."""

import json
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from codedag_lint import __version__
from codedag_lint.catalog.finding import Finding, Fix, Place, Position, Severity
from codedag_lint.catalog.rules import Rule, all_rules
from codedag_lint.reporting.report import Report, is_notebook

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.ADVICE: "note"}
_ROOT = "%SRCROOT%"
#: A link from a page to another file of this project, which a viewer cannot follow.
_LOCAL_LINK = re.compile(r"(?<!\S)\[([^][]+)\]\([\w./#-]+\)")


def _message(text: str) -> dict[str, str]:
    """Braces could make a placeholder, and `layers[0](x)` a link.

    Other brackets stay as they are: SARIF defines escapes only in a link, so viewers may show them.
    """
    if "](" in text:
        text = re.sub(r"[\[\]\\]", r"\\\g<0>", text)
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", text)}


def _artifact(report: Report, path: Path) -> dict[str, str]:
    if not path.is_relative_to(report.root):
        return {"uri": path.as_uri()}
    return {"uri": quote(os.fsencode(path.relative_to(report.root).as_posix())), "uriBaseId": _ROOT}


def _region(start: Position, end: Position) -> dict[str, int]:
    return {
        "startLine": start.row,
        "startColumn": start.column,
        "endLine": end.row,
        "endColumn": end.column,
    }


def _located(report: Report, text: str, place: Place) -> tuple[dict[str, str], dict[str, Any]]:
    """A message and a location. A cell's rows are not the file's, so they go into the message."""
    spot = report.spot(place)
    physical: dict[str, Any] = {"artifactLocation": _artifact(report, place.path)}
    if spot.cell:
        text = f"Cell {spot.cell}, line {spot.start.row}: {text}"
    physical["region"] = {"startLine": 1} if spot.cell else _region(spot.start, spot.end)
    return _message(text), {"physicalLocation": physical}


def _fix(report: Report, path: Path, fix: Fix) -> dict[str, Any]:
    replacements = [
        {"deletedRegion": _region(start, end), "insertedContent": {"text": content}}
        for start, end, content in sorted(set(fix.edits))
    ]
    change = {"artifactLocation": _artifact(report, path), "replacements": replacements}
    return {"description": _message(fix.message), "artifactChanges": [change]}


def _result(report: Report, finding: Finding, indexes: dict[str, int]) -> dict[str, Any]:
    message, location = _located(report, finding.message, finding.place)
    result = {
        "ruleId": finding.code,
        "ruleIndex": indexes[finding.code],
        "level": _LEVELS[finding.severity],
        "message": message,
        "locations": [location],
    }
    if finding.related:
        related = (_located(report, *each) for each in finding.related)
        result["relatedLocations"] = [
            {"id": number, "message": text, **where}
            for number, (text, where) in enumerate(related, 1)
        ]
    path = finding.place.path
    if finding.fix and report.can_fix(finding) and not is_notebook(path):
        result["fixes"] = [_fix(report, path, finding.fix)]
    return result


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": rule.summary, "markdown": _LOCAL_LINK.sub(r"\1", rule.page)},
        "defaultConfiguration": {"level": _LEVELS[rule.severity], "enabled": not rule.opt_in},
    }


def as_sarif(report: Report) -> str:
    rules = all_rules()
    indexes = {rule.code: index for index, rule in enumerate(rules)}
    driver = {"name": "codedag-lint", "version": __version__, "rules": list(map(_rule, rules))}
    run = {
        "tool": {"driver": driver},
        "originalUriBaseIds": {_ROOT: {"uri": report.root.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "newlineSequences": ["\r\n", "\n", "\r"],
        "results": [_result(report, finding, indexes) for finding in report.findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)
