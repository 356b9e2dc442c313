"""Reports APIs that are removed in the target torch."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import mentions


def check(context: Context) -> Iterator[Finding]:
    if mentions(context):
        from codedag_lint.checks._retired import findings

        yield from findings(context, removed=True)
