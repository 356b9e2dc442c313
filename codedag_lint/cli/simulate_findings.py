"""A simulation's problems as findings, under the linter's config and comments."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from codedag_lint.analysis.source import SourceText
from codedag_lint.catalog.finding import Finding, Place, Position, Related
from codedag_lint.catalog.rules import rule
from codedag_lint.linter.checking import Checker
from codedag_lint.linter.noqa import Noqa
from codedag_lint.linter.settings import Resolver
from codedag_lint.reporting.report import Report
from codedag_lint.simulator.messages import Line
from codedag_lint.simulator.outcome import Problem


def _place(line: Line, source: SourceText | None) -> Place:
    """Without columns, it is the whole line."""

    def text(row: int) -> str:
        return source.line(row) if source else ""

    def at(row: int, offset: int) -> Position:
        before = text(row).encode(errors="replace")[:offset]
        return Position(row, len(before.decode(errors="ignore")) + 1)

    path, whole = Path(line.filename), text(line.row).rstrip()
    if line.column is None or line.end_row is None or line.end_column is None:
        start = len(whole) - len(whole.lstrip()) + 1
        return Place(path, Position(line.row, start), Position(line.row, len(whole) + 1))
    return Place(path, at(line.row, line.column), at(line.end_row, line.end_column))


def report_of(problems: Iterable[Problem], script: Path, resolver: Resolver) -> Report:
    """A problem with no line of the user's is put at the top of `script`."""
    texts = cache(Checker(resolver).text)

    def place(line: Line) -> Place:
        return _place(line, texts(Path(line.filename)))

    def is_wanted(finding: Finding) -> bool:
        path, start, _ = finding.place
        source = texts(path)
        is_silenced = source is not None and Noqa(source).silences(finding.code, start.row)
        return not is_silenced and finding.code in resolver.for_file(path).codes_for(path)

    findings = (
        rule(name).finding(
            message,
            place(line or Line(str(script), 1)),
            related=tuple(Related(text, place(other)) for text, other in related),
        )
        for name, message, line, related in problems
    )
    return Report(list(filter(is_wanted, findings)), Path.cwd(), texts, lambda _: False)
