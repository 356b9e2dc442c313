"""The flake8 plugin, for the codes that start with CDL."""

import argparse
import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import ClassVar

from codedag_lint.analysis.source import LINE_END, SourceError, SourceFile
from codedag_lint.catalog.finding import Finding
from codedag_lint.catalog.rules import all_rules, rule
from codedag_lint.linter.checking import Checker
from codedag_lint.linter.config import Config, absolute
from codedag_lint.linter.discovery import is_left_out
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.merging import Baselines, merged, placed
from codedag_lint.linter.settings import Resolver
from codedag_lint.reporting.report import shown_path
from codedag_lint.reporting.terminal import printable


@cache
def _shared(cwd: Path) -> tuple[Checker, Baselines]:
    """One for each process, so that a file which many others import is parsed once."""
    resolver = Resolver(Config(cwd, {"force-exclude": True}))
    return Checker(resolver), Baselines(resolver)


def _message(finding: Finding) -> str:
    """flake8 has no related places, so one in another file goes into the message."""
    text = f"{finding.code} {finding.message}"
    for _, (path, start, _) in finding.related:
        if path != finding.place.path:
            return f"{text} (see {shown_path(path, Path.cwd())}:{start.row})"
    return text


class Plugin:
    _opted_in: ClassVar[frozenset[str]] = frozenset()
    _obeys_noqa: ClassVar[bool] = True

    def __init__(self, tree: ast.Module, filename: str, lines: list[str]) -> None:
        self._tree = tree
        self._path = absolute(filename)
        self._text = "".join(lines)

    @classmethod
    def parse_options(cls, options: argparse.Namespace) -> None:
        selected = {*(options.select or ()), *(options.extend_select or ())}
        cls._opted_in = frozenset(known.code for known in all_rules() if known.code in selected)
        cls._obeys_noqa = not options.disable_noqa
        _shared.cache_clear()  # Through flake8's API, one process can make many runs.

    def _is_known(self, checker: Checker) -> bool:
        """Whether the checker has the text that flake8 read, which may be stdin or a newer one."""
        try:
            return LINE_END.sub("\n", checker.module(self._path).source.text) == self._text
        except (SourceError, RecursionError):
            return False

    def _findings(self) -> list[Finding]:
        checker, baselines = _shared(Path.cwd())
        path, resolver = self._path, checker.resolver
        if is_left_out(path, resolver):
            return []
        if not self._is_known(checker):
            checker.use(SourceFile(path, self._text, self._tree))
        codes = resolver.for_file(path).codes_for(path, also=self._opted_in)
        found = checker.check(path, codes, noqa=self._obeys_noqa).findings
        new, _ = baselines.split(merged(found, {path}, resolver), checker.text)
        return placed(new)

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        try:
            for finding in self._findings():
                row, column = finding.place.start
                yield row, column - 1, printable(_message(finding)), type(self)
        except UsageError as error:
            # A plugin's exception would hide the findings of every other plugin.
            yield 1, 0, printable(f"{rule('unreadable-file').code} {error}"), type(self)
