"""`# noqa` comments: what they silence, and the edits that add them."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from codedag_lint.analysis.lexing import tokens
from codedag_lint.analysis.source import SourceText
from codedag_lint.catalog.finding import Edit, Finding, Position
from codedag_lint.catalog.rules import rule

# A code of any tool, or a rule's name.
_WORD = r"(?:[A-Z]+[0-9]+|[a-z][a-z0-9]*(?:-[a-z]+)+)\b"
_TAIL = rf"(?i:noqa)(?:\s*:\s*(?P<words>{_WORD}(?:[,\s]+{_WORD})*)|(?![\w-]|\s*:))"
_ON_LINE = re.compile(rf"#\s*{_TAIL}")
_ON_FILE = re.compile(rf"#\s*(?i:codedag-lint|flake8)\s*:\s*{_TAIL}")
_EVERYTHING = "*"


class _Comments(NamedTuple):
    on_file: set[str]
    on_row: dict[int, set[str]]
    #: Where the last list of codes on a row ends.
    list_ends: dict[int, Position]
    #: For a row that ends in a backslash or inside a string: the row that takes its comment.
    continued: dict[int, int]


def _words(directive: re.Match[str]) -> list[str]:
    return re.findall(_WORD, directive["words"]) if directive["words"] else [_EVERYTHING]


class Noqa:
    def __init__(self, source: SourceText) -> None:
        self._source = source

    @cached_property
    def _possible(self) -> bool:
        return "noqa" in self._source.text.lower()

    @cached_property
    def _comments(self) -> _Comments:
        source = self._source
        found = _Comments(set(), {}, {}, {})
        joins: list[int] = []
        for kind, text, start, end, *_ in tokens(source.without_magics):
            if kind == "continuation" or (kind == "string" and ("\n" in text or "\r" in text)):
                joins += range(source.position_at(start).row, source.position_at(end).row)
            if kind != "comment" or "noqa" not in text.lower():
                continue
            row = source.position_at(start).row
            if source.line(row).lstrip().startswith(text) and (whole := _ON_FILE.match(text)):
                found.on_file.update(_words(whole))
            for directive in _ON_LINE.finditer(text):
                found.on_row.setdefault(row, set()).update(_words(directive))
                found.list_ends[row] = source.position_at(start + directive.end())
        for row in reversed(joins):
            found.continued[row] = found.continued.get(row + 1, row + 1)
        return found

    def silences(self, code: str, row: int) -> bool:
        if not self._possible:
            return False
        on_file, on_row, _, continued = self._comments
        words = on_file | on_row.get(continued.get(row, row), set())
        return bool(words) and not words.isdisjoint((_EVERYTHING, code, rule(code).name))

    def additions(self, findings: Iterable[Finding]) -> list[Edit]:
        """One edit for each row that needs a new comment, or a longer one."""
        _, _, list_ends, continued = self._comments
        wanted: dict[int, set[str]] = {}
        for finding in findings:
            row = finding.place.start.row
            if not self.silences(finding.code, row):
                wanted.setdefault(continued.get(row, row), set()).add(finding.code)
        edits = []
        for row, codes in wanted.items():
            listed = ", ".join(sorted(codes))
            if row in list_ends:
                edits.append(Edit(list_ends[row], list_ends[row], f", {listed}"))
            else:
                line = self._source.line(row).rstrip("\r\n")
                start, end = (Position(row, len(part) + 1) for part in (line.rstrip(), line))
                edits.append(Edit(start, end, f"  # noqa: {listed}"))
        return edits
