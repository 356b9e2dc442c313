"""Checks one file at a time, and keeps what the files of a run share."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from codedag_lint.analysis.folders import Folders
from codedag_lint.analysis.reading import decode_source, read_bytes
from codedag_lint.analysis.source import SourceError, SourceFile, SourceText, too_deep
from codedag_lint.catalog.finding import Finding, Place, Position
from codedag_lint.catalog.rules import rule
from codedag_lint.linter.noqa import Noqa
from codedag_lint.linter.settings import Resolver

if TYPE_CHECKING:
    from codedag_lint.analysis.project import Module, Project


class Checked(NamedTuple):
    """One file's findings, less those that a noqa silences."""

    findings: Sequence[Finding]
    #: Its uses of torch.distributed, by class.
    uses: Mapping[str, int]
    #: The paths and searches that all this depends on, as in `Footprint`.
    needs: Collection[str] = ()
    searches: Collection[tuple[str, str]] = ()
    #: The file was not linted, and its one finding says why.
    failed: bool = False


def as_source_error(error: Exception) -> SourceError:
    """What to tell the user of an exception that ended the work on one file."""
    if isinstance(error, SourceError):
        return error
    if isinstance(error, RecursionError):
        return too_deep()
    if os.environ.get("CODEDAG_DEBUG"):
        raise error
    return SourceError(
        "unreadable-file",
        f"codedag-lint failed on this file ({type(error).__name__}: {error}). "
        "The fault is the linter's: set CODEDAG_DEBUG=1 for a traceback to report",
    )


class Checker:
    """The analysis is imported on first use: a run that the cache answers never needs it."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        #: Texts that stand in for what is on disk: stdin, and fixes.
        self.given: dict[Path, SourceText] = {}
        #: For each value of `src`.
        self.folders = cache(Folders)
        self._projects: dict[tuple[Path, ...], Project] = {}
        self._broken: dict[Path, SourceError] = {}

    def project(self, path: Path) -> "Project":
        from codedag_lint.analysis.project import Project

        src = self.resolver.for_file(path).src
        if src not in self._projects:
            self._projects[src] = Project(src, self.folders(src))
            for source in self.given.values():
                if isinstance(source, SourceFile):
                    self._projects[src].add(source)
        return self._projects[src]

    def module(self, path: Path) -> "Module":
        """Raises SourceError."""
        if path in self._broken:
            raise self._broken[path]
        return self.project(path).load(path)

    def use(self, source: SourceFile) -> None:
        self.given[source.path] = source
        for project in self._projects.values():
            project.add(source)

    def use_bytes(self, path: Path, data: bytes) -> None:
        """If they cannot be parsed, `check` says so."""
        from codedag_lint.analysis.parsing import parse

        try:
            self.given[path] = decode_source(path, data)
            self.use(parse(self.given[path]))
        except SourceError as error:
            self._broken[path] = error

    def text(self, path: Path) -> SourceText | None:
        """What a file's findings point into, read without parsing."""
        if path in self.given or path in self._broken:
            return self.given.get(path)
        try:
            return decode_source(path, read_bytes(path))
        except SourceError:
            return None

    def check(
        self, path: Path, codes: frozenset[str], *, noqa: bool = True, needs: bool = True
    ) -> Checked:
        """Without `needs`, the result does not say what it depends on."""
        from codedag_lint.analysis.distributed.uses import count_uses
        from codedag_lint.checks import Options, check_module

        settings = self.resolver.for_file(path)
        options = Options(
            codes, settings.target_torch, settings.vendored_ops, settings.roles, settings.own_specs
        )
        project = self.project(path)
        project.trim(path)
        try:
            module = self.module(path)
            silencer = _Silencer(module, noqa)
            findings = check_module(module, options, silencer.covers_row)
            findings = [finding for finding in findings if not silencer.covers(finding)]
            uses = count_uses(module)
            files, searches = project.footprint(module) if needs else ((), ())
        except Exception as error:
            return _failure(path, as_source_error(error), codes)
        return Checked(findings, uses, tuple(files), tuple(searches))


def _failure(path: Path, error: SourceError, codes: frozenset[str]) -> Checked:
    broken, (row, column) = rule(error.rule), error.position
    finding = broken.finding(error.message, Place(path, error.position, Position(row, column + 1)))
    # Only a syntax error follows from the file's content alone, and so may be cached.
    needs = [str(path)] if error.rule == "syntax-error" else []
    return Checked([finding] if broken.code in codes else [], {}, needs, failed=True)


class _Silencer:
    """The noqa comments of a module, and of the other files that its findings lie in."""

    def __init__(self, module: "Module", enabled: bool) -> None:
        self._module = module
        self._enabled = enabled

    @cached_property
    def _own(self) -> Noqa:
        return Noqa(self._module.source)

    def covers_row(self, code: str, row: int) -> bool:
        return self._enabled and self._own.silences(code, row)

    def covers(self, finding: Finding) -> bool:
        path, start, _ = finding.place
        if path == self._module.path:
            return self.covers_row(finding.code, start.row)
        if finding.anchor and self.covers_row(finding.code, finding.anchor.start.row):
            return True
        other = self._module.open(path) if self._enabled else None
        return other is not None and Noqa(other.source).silences(finding.code, start.row)
