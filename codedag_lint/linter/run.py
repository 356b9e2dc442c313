"""One run over a list of files: lint, then perhaps fix, silence or record what was found."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from codedag_lint.analysis.source import SourceError
from codedag_lint.catalog.finding import Finding
from codedag_lint.linter import vendoring
from codedag_lint.linter.cache import Cache
from codedag_lint.linter.checking import Checked, Checker
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.fixing import Change, Fixer
from codedag_lint.linter.merging import Baselines, merged, placed
from codedag_lint.linter.noqa import Noqa
from codedag_lint.linter.selection import is_about_file
from codedag_lint.linter.settings import Resolver, Settings
from codedag_lint.linter.stamps import Stamps, digest
from codedag_lint.linter.writing import WriteError, encoded, replace_source

#: A fix in one file can open the way to one in another, and a noqa can split a chain.
_MAX_PASSES = 20


def _options(settings: Settings, codes: frozenset[str]) -> str:
    """A digest of the settings that findings depend on."""
    own = settings.roles, settings.own_specs
    return digest((sorted(codes), settings.target_torch, settings.vendored_ops, settings.src, own))


class Run:
    """Nothing is written before `write`, so an interrupted run changes no file."""

    def __init__(
        self, files: list[Path], resolver: Resolver, *, cached: bool, new_baseline: bool = False
    ) -> None:
        self.files = files
        self.resolver = resolver
        self.checker = Checker(resolver)
        self.baselines = Baselines(resolver, to_write=new_baseline)
        self.fixer = Fixer(self.checker, self.baselines)
        self._stamps = Stamps() if cached else None
        self._caches: dict[Settings, Cache] = {}
        self._options = cache(_options)
        self._results: dict[Path, Checked] = {}
        self._edited: set[str] = set()
        self._fixable_at_first: Counter[tuple[Path, str]] = Counter()
        #: Whether each result has to say which files it depends on, even without a cache.
        self._may_edit = False
        # A mistake in either is named before the work starts.
        self.copies = sorted({copy for path in files if (copy := self._copy_for(path))})
        for path in files:
            self.baselines.of(path)

    def _copy_for(self, path: Path) -> Path | None:
        return self.resolver.for_file(path).vendored_ops

    def _rests_on(self, checked: Checked, paths: set[str]) -> bool:
        return bool(paths) and (bool(checked.searches) or not paths.isdisjoint(checked.needs))

    def _check(self, path: Path) -> Checked:
        settings = self.resolver.for_file(path)
        codes = settings.codes_for(path)
        if self._stamps is None:
            return self.checker.check(path, codes, needs=self._may_edit)
        if settings not in self._caches:
            folders = self.checker.folders(settings.src)
            self._caches[settings] = Cache(settings, self._stamps, folders)
        known, options = self._caches[settings], self._options(settings, codes)
        checked = known.get(path, options, needs=self._may_edit)
        if checked is None or self._rests_on(checked, self._edited):
            checked = self.checker.check(path, codes)
            if not self._rests_on(checked, self._edited):
                known.put(path, options, checked)
        return checked if self._may_edit else checked._replace(needs=(), searches=())

    def _affected_by(self, changed: Iterable[Path]) -> list[Path]:
        paths = set(map(str, changed))
        self._edited |= paths
        return [path for path in self.files if self._rests_on(self._results[path], paths)]

    def _lint(self, files: list[Path]) -> None:
        for path in files:
            self._results[path] = self._check(path)

    def lint(self, *, fix: bool = False) -> None:
        self._may_edit = fix
        self._lint(self.files)
        if fix:
            self._fixable_at_first = self._fixable()
            self._fix()
        for known in self._caches.values():
            known.save()

    def _fix(self) -> None:
        pending = self.files
        for _ in range(_MAX_PASSES):
            changed = [path for path in pending if self.fixer.fix(path, self._results[path])]
            pending = self._affected_by(changed)
            self._lint(pending)

    def _fixable(self) -> Counter[tuple[Path, str]]:
        new, _ = self.baselines.split(self._merged(), self.checker.text)
        fixable = filter(self.fixer.is_allowed, placed(new))
        return Counter((finding.place.path, finding.code) for finding in fixable)

    def count_fixed(self) -> int:
        """Of the findings that were fixable, those that are gone. One fix can settle several."""
        return (self._fixable_at_first - self._fixable()).total() if self.fixer.changes else 0

    def add_noqa(self) -> int:
        """Silences the findings, in memory. Returns the number of lines that it changed."""
        rows: set[tuple[Path, int]] = set()
        self._may_edit = True
        self._lint(self.files)
        for _ in range(_MAX_PASSES):
            by_file: dict[Path, list[Finding]] = {}
            for finding in self.findings()[0]:
                path = finding.place.path
                if not is_about_file(finding.code) and path not in self.fixer.refused_files:
                    by_file.setdefault(path, []).append(finding)
            if not by_file:
                break
            for path, findings in by_file.items():
                try:
                    source = self.checker.module(path).source
                    edits = Noqa(source).additions(findings)
                    new = source.edited(edits)
                except SourceError as error:
                    self.fixer.refused_files[path] = error.message
                    continue
                self.fixer.changes.setdefault(path, Change(source, new)).new = new
                self.checker.use(new)
                rows.update((path, edit.start.row) for edit in edits)
            self._lint(self._affected_by(by_file))
        self.write()
        return sum(path in self.fixer.changes for path, _ in rows)

    def write(self, *, to_disk: bool = True) -> None:
        """A file that cannot take its change gets its old text back, and its old findings."""
        undone = []
        for path, change in list(self.fixer.changes.items()):
            try:
                if to_disk:
                    replace_source(change.old, change.new)
                else:
                    encoded(change.new)
            except WriteError as error:
                self.fixer.undo(path, str(error))
                undone.append(path)
        self._lint(self._affected_by(undone))

    def copies_to_write(self) -> list[Path]:
        """Those that are stale, and those that are missing though a file imports them."""
        return [
            copy
            for copy in self.copies
            if (vendoring.is_stale(copy) if vendoring.is_copy(copy) else self._is_imported(copy))
        ]

    def _is_imported(self, copy: Path) -> bool:
        for path in self.files:
            text = self.checker.text(path)
            if text and copy.name in text.text and not self._results[path].failed:
                self.checker.project(path).trim()
                if vendoring.imports_package(self.checker.module(path).source, copy):
                    return True
        return False

    def _merged(self) -> list[Finding]:
        found = (finding for checked in self._results.values() for finding in checked.findings)
        return merged(found, self._results, self.resolver)

    def findings(self) -> tuple[list[Finding], int]:
        """Those to report, and the number that a baseline accepts."""
        new, accepted = self.baselines.split(self._merged(), self.checker.text)
        return [self.fixer.explained(finding) for finding in placed(new)], len(accepted)

    def uses(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for checked in self._results.values():
            total.update(checked.uses)
        return total

    def write_baselines(self) -> dict[Path, int]:
        """The number of findings that each now lists. Raises UsageError."""
        files = self.files or [self.resolver.default.root / "pyproject.toml"]
        baselines = {baseline for path in files if (baseline := self.baselines.of(path))}
        if not baselines:
            raise UsageError("--write-baseline needs --baseline FILE, or `baseline` in the config.")
        shares = self.baselines.share_out(self._merged())
        return {
            baseline.path: baseline.write(
                shares.get(baseline, []), self._results, self.checker.text
            )
            for baseline in baselines
        }
