"""Reports in-place operations on a copy that nothing reads."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import mentions, place, quoted, report


def check(context: Context) -> Iterator[Finding]:
    if not mentions(context):
        return
    from codedag_lint.analysis.distributed.temporaries import lost_results

    for operation, copy in lost_results(context.module):
        yield report(
            context,
            f"The result of `{operation.name}` is lost: "
            f"{quoted(copy, operation.scope, 'its argument')} makes a new object, "
            "which nothing reads afterwards",
            place(operation.call, operation.scope),
        )
