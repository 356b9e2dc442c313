"""Reports a DistributedSampler that shuffles the same way in every epoch."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import place, related, report


def check(context: Context) -> Iterator[Finding]:
    if "DistributedSampler" not in context.module.source.text:
        return
    from codedag_lint.analysis.distributed.samplers import unseeded_samplers
    from codedag_lint.codemod.epochs import set_epoch

    for unseeded in unseeded_samplers(context.module):
        call, scope, loop, loop_scope = unseeded
        header = getattr(loop, "iter", None) or getattr(loop, "test", loop)
        yield report(
            context,
            "Nothing gives this sampler the epoch with `set_epoch`, "
            "so every epoch has the same order and each rank the same samples",
            place(call, scope),
            related("This loop goes through it again and again", header, loop_scope),
            fix=set_epoch(unseeded),
        )
