"""Prints what a lint run found and changed."""

import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from codedag_lint.catalog.finding import Severity
from codedag_lint.linter import vendoring
from codedag_lint.linter.fixing import Change
from codedag_lint.linter.run import Run
from codedag_lint.linter.settings import Resolver
from codedag_lint.reporting import human, machine
from codedag_lint.reporting.report import Report, shown_path
from codedag_lint.reporting.terminal import Style, counted, printable

HUMAN_FORMATS = ("full", "concise")


def shown(path: Path) -> str:
    return shown_path(path, Path.cwd())


def tell(message: str) -> None:
    """A remark that is no result, so it never mixes with output that a program reads."""
    sys.stdout.flush()
    print(printable(message), file=sys.stderr)


def print_lines(lines: Iterable[str], stream: TextIO) -> None:
    stream.writelines(f"{line}\n" for line in lines)


def _finding_lines(
    report: Report, output_format: str, style: Style, *, statistics: bool, fixing: bool
) -> Iterable[str]:
    if output_format == "json":
        return [machine.statistics_as_json(report) if statistics else machine.as_json(report)]
    if output_format == "github":
        return machine.as_github(report)
    if output_format == "sarif":
        from codedag_lint.reporting.sarif import as_sarif

        return [as_sarif(report)]
    if statistics:
        return human.statistics(report, style)
    if output_format == "concise":
        return human.concise(report, style, refusals=fixing)
    return human.full(report, style)


def print_findings(
    report: Report,
    output_format: str,
    stream: TextIO,
    *,
    statistics: bool = False,
    fixing: bool = False,
) -> None:
    if output_format == "github" and isinstance(stream, io.TextIOWrapper):
        # A runner reads UTF-8, where Python on Windows would write its code page to a pipe.
        stream.reconfigure(encoding="utf-8", errors=stream.errors)
    style = Style.of(stream)
    lines = _finding_lines(report, output_format, style, statistics=statistics, fixing=fixing)
    print_lines(lines, stream)


def reaches_fail_on(report: Report, resolver: Resolver) -> bool:
    """Whether a finding is severe enough for the exit code 1."""
    order = list(Severity)
    return any(
        order.index(finding.severity) <= order.index(resolver.for_file(finding.place.path).fail_on)
        for finding in report.findings
    )


def _versions(change: Change) -> Iterator[tuple[str, bytes, bytes]]:
    """A notebook is compared cell by cell, since nobody can read the diff of its JSON."""
    old, new, name = change.old, change.new, shown(change.old.path)
    if old.notebook is None or new.notebook is None:
        yield name, old.to_bytes(), new.to_bytes()
        return
    for before, after in zip(old.notebook.cells, new.notebook.cells, strict=True):
        label = f"{name}:cell {before.number}"
        yield label, f"{before.source}\n".encode(), f"{after.source}\n".encode()


def print_diff(changes: Iterable[Change]) -> None:
    from codedag_lint.reporting import diff

    style = Style.of(sys.stdout)
    lines = (line for change in changes for pair in _versions(change) for line in diff.patch(*pair))
    if sys.stdout.isatty():
        print_lines((diff.for_terminal(line, style) for line in lines), sys.stdout)
    else:
        sys.stdout.buffer.writelines(lines)


def tell_refusals(run: Run) -> None:
    for path, reason in run.fixer.refused_files.items():
        tell(f"warning: {shown(path)} was not changed: {reason}.")


def tell_new_dependency(changes: Iterable[Change]) -> None:
    count = sum(
        vendoring.imports_package(change.new, vendoring.ORIGINAL)
        and not vendoring.imports_package(change.old, vendoring.ORIGINAL)
        for change in changes
    )
    if count:
        tell(
            f"note: The fixed code in {counted(count, 'file')} imports `codedag_lint.ops`, so "
            "codedag-lint must be installed where it runs. To do without it, "
            "`--fix --vendor-ops DIR` keeps a copy in your project."
        )
