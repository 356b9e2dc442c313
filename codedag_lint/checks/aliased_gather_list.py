"""Reports output lists that repeat one tensor."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import mentions, place, related, report


def check(context: Context) -> Iterator[Finding]:
    if not mentions(context, "gather", "all_to_all"):
        return
    from codedag_lint.analysis.distributed.gather_lists import aliased_lists
    from codedag_lint.codemod.collectives import separate_slots

    for aliased in aliased_lists(context.module):
        name, call, scope, _, _ = aliased.operation
        filled = related(f"`{name}` fills it here", call, scope)
        yield report(
            context,
            f"Every slot of this list is the same tensor, so `{name}` leaves one rank's value "
            "in all of them",
            place(aliased.node, aliased.scope),
            filled,
            fix=separate_slots(aliased),
            anchor=filled.place,
        )
