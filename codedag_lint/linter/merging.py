"""From each file's findings to those of the run."""

from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path

from codedag_lint.catalog.finding import Finding, Place, Related
from codedag_lint.linter.baseline import Baseline, Texts
from codedag_lint.linter.settings import Resolver


class Baselines:
    """Each file answers to the baseline that its settings name."""

    def __init__(self, resolver: Resolver, *, to_write: bool = False) -> None:
        self._resolver = resolver
        self._to_write = to_write
        self._loaded: dict[Path, Baseline] = {}

    def of(self, file: Path) -> Baseline | None:
        """Raises UsageError."""
        path = self._resolver.for_file(file).baseline
        if path and path not in self._loaded:
            self._loaded[path] = Baseline(path, to_write=self._to_write)
        return self._loaded[path] if path else None

    def share_out(self, findings: Iterable[Finding]) -> dict[Baseline, list[Finding]]:
        shares: dict[Baseline, list[Finding]] = {}
        for finding in findings:
            if baseline := self.of((finding.anchor or finding.place).path):
                shares.setdefault(baseline, []).append(finding)
        return shares

    def split(self, findings: list[Finding], texts: Texts) -> tuple[list[Finding], list[Finding]]:
        """The new findings, and the accepted ones."""
        listed: set[tuple[str, Place]] = set()
        for baseline, share in self.share_out(findings).items():
            listed |= baseline.accepted(share, texts)
        new = [finding for finding in findings if (finding.code, finding.place) not in listed]
        return new, [finding for finding in findings if (finding.code, finding.place) in listed]


def merged(
    findings: Iterable[Finding], linted: Container[Path], resolver: Resolver
) -> list[Finding]:
    """A finding that other files lead to obeys its own file's settings, and is kept once.

    It keeps its anchor only if its own file is not linted.
    """
    kept: list[Finding] = []
    from_elsewhere: list[Finding] = []
    for finding in findings:
        (from_elsewhere if finding.anchor else kept).append(finding)
    seen = {(finding.code, finding.place, finding.anchor) for finding in kept}
    for finding in from_elsewhere:
        path = finding.place.path
        if path in linted:
            finding = replace(finding, anchor=None)
        identity = finding.code, finding.place, finding.anchor
        if identity not in seen and finding.code in resolver.for_file(path).codes_for(path):
            seen.add(identity)
            kept.append(finding)
    return kept


def _at_anchor(finding: Finding) -> Finding:
    if finding.anchor is None:
        return finding
    others = (related for related in finding.related if related.place != finding.anchor)
    related = (Related("It happens here", finding.place), *others)
    # Its edits are for a file that this run does not touch.
    return replace(finding, place=finding.anchor, related=related, fix=None, anchor=None)


def _folded(findings: list[Finding]) -> list[Finding]:
    """Of those with one subject, the one in the subject's own file stands for the rest."""
    parts: dict[tuple[str, Place], list[Finding]] = {}
    for finding in findings:
        if finding.subject:
            parts.setdefault((finding.code, finding.subject), []).append(finding)
    kept = [finding for finding in findings if finding.subject is None]
    for (_, subject), group in parts.items():
        head, *others = sorted(group, key=lambda each: each.place.path != subject.path)
        notes = (Related("The fix also changes this file", other.place) for other in others)
        kept.append(replace(head, related=(*head.related, *notes)))
    return kept


def _order(finding: Finding) -> tuple[object, ...]:
    return str(finding.place.path), finding.place.start, finding.code


def placed(findings: Iterable[Finding]) -> list[Finding]:
    """Each in a linted file, and in the order of the output."""
    return sorted(_folded(sorted(map(_at_anchor, findings), key=_order)), key=_order)
