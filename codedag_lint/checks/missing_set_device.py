"""Reports NCCL programs in which every rank uses GPU 0."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import mentions, place, related, report


def check(context: Context) -> Iterator[Finding]:
    if not mentions(context, "init_process_group"):
        return
    from codedag_lint.analysis.distributed.devices import unchosen_devices

    for start, use, scope, label in unchosen_devices(context.module):
        yield report(
            context,
            f"The program starts NCCL and never calls `torch.cuda.set_device`, so {label} "
            "is not tied to this rank's GPU",
            place(start.call, start.scope),
            related("This relies on the current device, which is GPU 0 on every rank", use, scope),
        )
