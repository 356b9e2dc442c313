"""Reports the return value of an in-place operation that is taken for its result."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import mentions, place, quoted, related, report


def check(context: Context) -> Iterator[Finding]:
    if not mentions(context):
        return
    from codedag_lint.analysis.distributed.results import mistaken_results
    from codedag_lint.codemod.collectives import use_output

    for operation, returns, use in mistaken_results(context.module):
        name, call, scope, _, output = operation
        assert output
        yield report(
            context,
            f"`{name}` puts its result in {quoted(output, scope, 'its argument')} "
            f"and returns {returns}",
            place(call, scope),
            *([related("The return value is used here", use.node, use.scope)] if use else []),
            fix=use_output(operation),
        )
