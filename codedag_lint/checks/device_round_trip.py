"""A tensor that leaves its device only for work that could be done there."""

from collections.abc import Iterator

from codedag_lint.analysis.arrays.round_trips import round_trips
from codedag_lint.catalog.finding import Finding, Related
from codedag_lint.checks._context import Context
from codedag_lint.checks._migration import label, place


def check(context: Context) -> Iterator[Finding]:
    module = context.module
    for scope in module.scope.walk_with("numpy") if ".numpy" in module.source.text else ():
        for download, (first, *others), upload, upload_scope in round_trips(scope):
            more = f" and {len(others)} more" if others else ""
            related = [
                Related(f"{label(each)} can move to `{each.spec.target}`", place(each))
                for each in (first, *others)
            ]
            back = Related("The result goes back here", upload_scope.module.source.place(upload))
            yield context.rule.finding(
                f"This tensor goes to the host for {label(first)}{more}, and straight back",
                module.source.place(download),
                related=(*related, back),
            )
