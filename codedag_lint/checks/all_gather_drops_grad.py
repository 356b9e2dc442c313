"""Reports gathers that a gradient would have to flow through."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import mentions, place, related, report


def check(context: Context) -> Iterator[Finding]:
    if not mentions(context, "all_gather"):
        return
    from codedag_lint.analysis.distributed.gathers import severed_gathers

    for operation, source, backward in severed_gathers(context.module):
        yield report(
            context,
            f"`{operation.name}` is not differentiable: the loss uses the gathered tensors, "
            "and no gradient flows back through them",
            place(operation.call, operation.scope),
            related("The input gets its gradient here", source.node, source.scope),
            related("The backward pass starts here", backward.node, backward.scope),
        )
