"""Fixes one file, in memory, until it settles."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codedag_lint.analysis.source import SourceError, SourceFile, SourceText
from codedag_lint.catalog.finding import Edit, Finding, Position
from codedag_lint.linter.checking import Checked, Checker, as_source_error
from codedag_lint.linter.merging import Baselines

#: Beyond two for each finding, since a group gives up only one fix in a round.
_SPARE_ROUNDS = 100
_FIRST = "batchable-tail"


@dataclass
class Change:
    old: SourceFile
    new: SourceFile


class _GaveUp(Exception):
    """The file keeps its text. The message says why, as a clause."""


def _edits(findings: Iterable[Finding]) -> list[Edit]:
    return [edit for finding in findings if finding.fix for edit in finding.fix.edits]


def _touches(edit: Edit, taken: list[Edit]) -> bool:
    """Edits that merely meet count too, as their order would be a guess. A twin does not."""
    index = bisect_left(taken, edit)
    if taken[index : index + 1] == [edit]:
        return False
    neighbours = taken[max(index - 1, 0) : index + 1]
    return any(other.start <= edit.end and edit.start <= other.end for other in neighbours)


def compatible(findings: Iterable[Finding]) -> list[Finding]:
    """Those whose fixes can go into one round, the earliest first."""
    findings = list(findings)
    # A step that is left to the batch needs no other fix, and reads better without one.
    findings = [each for each in findings if each.fix and each.name == _FIRST] or findings
    chosen = []
    taken: list[Edit] = []
    groups: set[int] = set()
    for finding in sorted(findings, key=lambda finding: finding.place):
        fix = finding.fix
        if fix is None or fix.group in groups or any(_touches(edit, taken) for edit in fix.edits):
            continue
        chosen.append(finding)
        for edit in fix.edits:
            insort(taken, edit)
        if fix.group is not None:
            groups.add(fix.group)
    return chosen


def _alters(edit: Edit, start: Position, end: Position) -> bool:
    return edit.start < end and start < edit.end


def _identity(finding: Finding, source: SourceText) -> tuple[object, ...]:
    """Stays the same while other fixes move the finding."""
    path, start, end = finding.place
    contents = tuple(edit.content for edit in _edits([finding]))
    return path, finding.code, source.between(start, end), contents


class Fixer:
    def __init__(self, checker: Checker, baselines: Baselines) -> None:
        self._checker = checker
        self._baselines = baselines
        self.changes: dict[Path, Change] = {}
        #: Why a file as a whole was left as it is.
        self.refused_files: dict[Path, str] = {}
        self._refused_fixes: dict[tuple[object, ...], str] = {}

    def is_allowed(self, finding: Finding) -> bool:
        """Whether it has a fix that its file's settings let `--fix` apply."""
        fix, path = finding.fix, finding.place.path
        return fix is not None and (fix.safe or self._checker.resolver.for_file(path).unsafe_fixes)

    def _offered(self, path: Path, checked: Checked) -> list[Finding]:
        """A finding that lies in another file has that file's edits."""
        own = (found for found in checked.findings if found.place.path == path)
        return list(filter(self.is_allowed, own))

    def fix(self, path: Path, checked: Checked) -> bool:
        """Whether the text changed. `checked` may be out of date, so it is only a hint."""
        if checked.failed or path in self.refused_files:
            return False
        if not self._offered(path, checked) and not self._may_need_retargeting(path):
            return False
        try:
            start = self._checker.module(path).source
        except SourceError:
            return False
        change = self.changes.setdefault(path, Change(start, start))
        try:
            self._settle(change)
        except _GaveUp as error:
            self.undo(path, str(error))
        except Exception as error:
            self.undo(path, as_source_error(error).message)
        if change.new.text == change.old.text:
            self.changes.pop(path, None)
        return self._checker.given.get(path, start).text != start.text

    def undo(self, path: Path, reason: str) -> None:
        self._checker.use(self.changes.pop(path).old)
        self.refused_files[path] = reason

    def explained(self, finding: Finding) -> Finding:
        """With the reason in place of a fix that could not be applied."""
        path = finding.place.path
        if finding.fix is None:
            return finding
        reason = self.refused_files.get(path)
        if not reason and self._refused_fixes and (text := self._checker.text(path)):
            reason = self._refused_fixes.get(_identity(finding, text))
        return replace(finding, fix=None, refusal=reason) if reason else finding

    def _may_need_retargeting(self, path: Path) -> bool:
        if self._checker.resolver.for_file(path).vendored_ops is None:
            return False
        text = self._checker.text(path)
        return text is not None and "codedag_lint" in text.text

    def _settle(self, change: Change) -> None:
        import codedag_lint.codemod.imports as imports
        from codedag_lint.codemod.expressions import CannotRewrite

        checker, path = self._checker, change.old.path
        settings = checker.resolver.for_file(path)
        if settings.vendored_ops:
            try:
                edits = imports.retarget_edits(checker.module(path), settings.vendored_ops)
            except CannotRewrite as error:
                raise _GaveUp(str(error)) from error
            self._edit(change, edits)
        unused = imports.unused_imports(checker.module(path))
        rounds, limit = 0, _SPARE_ROUNDS
        while findings := self._applicable(change.new, settings.codes_for(path)):
            limit += 2 * len(findings) if rounds == 0 else 0
            if rounds == limit:
                raise _GaveUp(f"its fixes did not settle in {rounds} rounds")
            self._round(change, compatible(findings))
            rounds += 1
        if rounds and (newly_unused := imports.unused_imports(checker.module(path)) - unused):
            self._edit(change, imports.removal_edits(checker.module(path), newly_unused))

    def _applicable(self, source: SourceFile, codes: frozenset[str]) -> list[Finding]:
        checked = self._checker.check(source.path, codes)
        if checked.failed:
            raise _GaveUp("the fixed text could not be checked")
        own = [finding for finding in checked.findings if finding.anchor is None]
        _, accepted = self._baselines.split(own, self._checker.text)
        # A baseline knows a finding by its line, and would not know it after an edit there.
        rows = {finding.place.start.row for finding in accepted}
        lines = [(Position(row, 1), Position(row + 1, 1)) for row in rows]
        applicable = []
        for finding in self._offered(source.path, checked):
            edits, identity = _edits([finding]), _identity(finding, source)
            if finding in accepted or identity in self._refused_fixes:
                continue
            if any(_alters(edit, *line) for edit in edits for line in lines):
                self._refused_fixes[identity] = "it would change a line that the baseline lists"
            elif any(_alters(edit, *stretch) for edit in edits for stretch in source.masked):
                self._refused_fixes[identity] = (
                    "it would change syntax that this Python cannot read"
                )
            else:
                applicable.append(finding)
        return applicable

    def _round(self, change: Change, findings: list[Finding]) -> None:
        try:
            self._edit(change, _edits(findings))
        except SourceError as error:
            if len(findings) > 1:
                self._round(change, findings[: len(findings) // 2])
            else:
                reason = f"the result would not parse ({error.message})"
                self._refused_fixes[_identity(findings[0], change.new)] = reason

    def _edit(self, change: Change, edits: Sequence[Edit]) -> None:
        if edits:
            change.new = change.new.edited(edits)
            self._checker.use(change.new)
