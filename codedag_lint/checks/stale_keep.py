"""Proves each `keep=True` again."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis.arrays.keeping import Exposure, uses
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.arrays.survey import survey
from codedag_lint.catalog.finding import Finding, Fix, Related
from codedag_lint.checks._context import Context
from codedag_lint.checks._migration import label, place


def check(context: Context) -> Iterator[Finding]:
    if "keep" not in context.module.source.text:
        return
    for operation in survey(context.module.scope):
        keep = operation.arguments.get("keep") if operation.migrated else None
        if keep is None or (isinstance(keep, ast.Constant) and not keep.value):
            continue
        if exposure := uses(operation).exposure_without(()):
            yield _finding(context, operation, exposure)


def _finding(context: Context, operation: Operation, exposure: Exposure) -> Finding:
    from codedag_lint.codemod.expressions import CannotRewrite
    from codedag_lint.codemod.migration import unkeep_edits

    fix, refusal = None, None
    try:
        if all(keyword.arg != "keep" for keyword in getattr(operation.node, "keywords", ())):
            raise CannotRewrite("`keep` comes from `functools.partial`")
        fix = Fix("Remove `keep`", unkeep_edits(operation))
    except CannotRewrite as error:
        refusal = str(error)
    assert isinstance(exposure.node, ast.expr | ast.stmt)
    where = context.module.source.place(exposure.node)
    return context.rule.finding(
        f"The result of {label(operation)} is kept on the device, but {exposure.reason}",
        place(operation),
        related=(Related(f"Here it {exposure.reason}", where),),
        fix=fix,
        refusal=refusal,
    )
