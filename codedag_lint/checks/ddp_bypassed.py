"""Reports training that goes round DistributedDataParallel."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import place, quoted, related, report


def check(context: Context) -> Iterator[Finding]:
    if "DistributedDataParallel" not in context.module.source.text:
        return
    from codedag_lint.analysis.distributed.bypasses import bypasses

    for wrapping, call, scope, backward in bypasses(context.module):
        wrapped = related("The model is wrapped here", wrapping, context.module.scope)
        yield report(
            context,
            f"{quoted(call.func, scope, 'This call')} runs the model without its "
            "DistributedDataParallel wrapper, so the ranks do not average their gradients",
            place(call, scope),
            wrapped,
            related("The backward pass starts here", backward.node, backward.scope),
            anchor=wrapped.place,
        )
