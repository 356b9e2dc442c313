"""The check of every rule that rank flow decides. One run finds the problems of them all."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from codedag_lint.analysis.ranks.relevance import may_concern_ranks
from codedag_lint.catalog.finding import Finding, Place, Related
from codedag_lint.checks._context import Context

if TYPE_CHECKING:
    from codedag_lint.analysis.ranks.events import Site


def _place(site: "Site") -> Place:
    return site.scope.module.source.place(site.node)


def check(context: Context) -> Iterator[Finding]:
    module = context.module
    if not may_concern_ranks(module.scope):
        return
    from codedag_lint.analysis.ranks.problems import problems

    for rule, site, message, notes, entrance in problems(module.scope):
        is_here = site.scope.module is module
        if rule == context.rule.name and (is_here or entrance):
            yield context.rule.finding(
                message,
                _place(site),
                related=tuple(Related(text, _place(at)) for text, at in notes),
                anchor=_place(entrance) if entrance and not is_here else None,
            )
