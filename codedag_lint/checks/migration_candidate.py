"""Every call that the operation tables know, with what decides whether it moves."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis.arrays.chains import Part, chains
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.arrays.survey import survey
from codedag_lint.analysis.arrays.verdicts import Outcome, Verdict, is_bulk, verdict
from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._migration import label, place


def check(context: Context) -> Iterator[Finding]:
    scope = context.module.scope
    parts = [part for chain in chains(scope) for part in chain.parts(lambda _: True)]
    reported = {link.operation: part for part in parts for link in part.links}
    for operation in survey(scope):
        # An operator or a method of something unknown may have nothing to do with arrays.
        is_function = isinstance(operation.node, ast.Call) and operation.receiver is None
        if not operation.migrated and (is_function or is_bulk(operation)):
            outlook = _outlook(operation, verdict(operation), reported.get(operation))
            yield context.rule.finding(f"{label(operation)} {outlook}", place(operation))


def _outlook(operation: Operation, found: Verdict, part: Part | None) -> str:
    if found.outcome is Outcome.STAYS:
        return f"cannot move: {found.reason}"
    if part is None:
        return "is not worth moving alone: it costs less than the copy to a device"
    if part.refusal:
        how = f"by hand: {found.reason if found.outcome is Outcome.BY_HAND else part.refusal}"
    elif found.outcome is Outcome.UNSAFE:
        how = f"with `--unsafe-fixes`: {found.reason}"
    else:
        how = "with `--fix`"
    return f"can move to `{operation.spec.target}` {how}"
