"""Reports asynchronous operations that are not waited for in time."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import mentions, place, related, report

_FAULTS = {
    "dropped": "its handle is dropped, so nothing can wait for it",
    "unused": "nothing waits for its handle",
    "overwritten": "each turn of the loop overwrites its handle, so only the last is waited for",
    "late": "its tensor is used before the wait",
}


def check(context: Context) -> Iterator[Finding]:
    if not mentions(context):
        return
    from codedag_lint.analysis.distributed.handles import unwaited

    for operation, call, scope, fault, use in unwaited(context.module):
        started = related(f"`{operation.name}` starts here", operation.call, operation.scope)
        notes = [] if call is operation.call else [started]
        if use:
            notes.append(related("The operation may still be running here", use, scope))
        message = f"`{operation.name}` runs asynchronously, and {_FAULTS[fault]}"
        yield report(context, message, place(call, scope), *notes, anchor=started.place)
