"""The formats for people: `concise` and `full`, statistics, and the closing lines."""

from collections import Counter
from collections.abc import Iterator, Mapping

from codedag_lint.catalog.finding import Finding, Severity
from codedag_lint.reporting.excerpts import excerpt, fix_preview
from codedag_lint.reporting.report import Report
from codedag_lint.reporting.terminal import Style, counted, printable

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.ADVICE: "cyan"}
_USE_CLASSES = ("reduction", "data-movement", "control")


def _headline(report: Report, finding: Finding, style: Style) -> str:
    where = style.paint(printable(str(report.spot(finding.place))), "bold")
    code = style.paint(finding.code, "bold", _COLOURS[finding.severity])
    fixable = " [*]" if report.can_fix(finding) else ""
    return f"{where}: {code}{fixable} {printable(finding.message)}"


def _note(label: str, text: str, style: Style) -> str:
    return f"  {style.paint(label + ':', 'bold')} {printable(text)}"


def concise(report: Report, style: Style, *, refusals: bool = False) -> Iterator[str]:
    for finding in report.findings:
        refusal = f" (not fixed: {finding.refusal})" if refusals and finding.refusal else ""
        yield _headline(report, finding, style) + printable(refusal)


def full(report: Report, style: Style) -> Iterator[str]:
    for finding in report.findings:
        traits = style.paint(f"[{finding.severity}: {finding.name}]", "dim")
        yield f"{_headline(report, finding, style)} {traits}"
        document = report.document(finding.place.path)
        if document and finding.name != "unreadable-file":
            yield from excerpt(document, finding.place, style, _COLOURS[finding.severity])
        for message, place in finding.related:
            yield _note("note", f"{report.spot(place)}: {message}", style)
        if finding.fix:
            label = "fix" if finding.fix.safe else "unsafe fix"
            yield _note(label, finding.fix.message, style)
            if document:
                yield from fix_preview(document, finding.fix.edits, style)
        if finding.refusal:
            yield _note("no fix", finding.refusal, style)
        yield ""


def tallies(report: Report) -> list[tuple[Finding, int, int]]:
    """For each rule, the commonest first: one finding, their number, and how many are fixable."""
    examples = {finding.code: finding for finding in report.findings}
    counts = Counter(finding.code for finding in report.findings)
    fixable = Counter(finding.code for finding in report.findings if report.can_fix(finding))
    codes = sorted(counts, key=lambda code: (-counts[code], code))
    return [(examples[code], counts[code], fixable[code]) for code in codes]


def statistics(report: Report, style: Style) -> Iterator[str]:
    rows = tallies(report)
    for finding, count, fixable in rows:
        mark = "*" if fixable == count else "-" if fixable else " "
        code = style.paint(finding.code, "bold", _COLOURS[finding.severity])
        yield f"{count:>{len(str(rows[0][1]))}}  {code}  [{mark}] {finding.name}"


def summary(report: Report, *, fixed: int, accepted: int) -> Iterator[str]:
    findings = report.findings
    severities = Counter(finding.severity for finding in findings)
    parts = [
        f"{count} advice" if severity is Severity.ADVICE else counted(count, severity)
        for severity in Severity
        if (count := severities[severity])
    ]
    listed = f" ({', '.join(parts)})" if parts else ""
    if fixed:
        line = f"Fixed {counted(fixed, 'finding')}, {len(findings)} left{listed}."
    else:
        line = f"{counted(len(findings), 'finding')}{listed}." if findings else "No findings."
    yield line + (f" The baseline accepts {accepted} more." if accepted else "")

    fixable = sum(map(report.can_fix, findings))
    unsafe = sum(finding.fix is not None for finding in findings) - fixable
    if fixable:
        more = f", and {unsafe} more with --unsafe-fixes" if unsafe else ""
        yield f"[*] {fixable} fixable with --fix{more}."
    elif unsafe:
        yield f"{unsafe} fixable with --fix --unsafe-fixes."


def uses_line(uses: Mapping[str, int]) -> str:
    counts = (f"{uses.get(kind, 0)} {kind.replace('-', ' ')}" for kind in _USE_CLASSES)
    return f"torch.distributed uses: {', '.join(counts)}."
