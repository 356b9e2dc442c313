"""The end of a dataset's work on each sample, which could run once for each batch."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.tails import marks, sizes
from codedag_lint.analysis.tails.arrival import is_sent_to_device
from codedag_lint.analysis.tails.following import Obstacle, Run
from codedag_lint.analysis.tails.missing import Missing, missing_marks
from codedag_lint.analysis.tails.stale import Marked, marked_functions
from codedag_lint.analysis.tails.steps import Role
from codedag_lint.analysis.tails.survey import Tail, tails
from codedag_lint.catalog.finding import Finding, Fix, Place, Related, Severity
from codedag_lint.checks._context import Context

#: Tails share marks and loaders, so a round of fixes takes one of them.
_GROUP = -1


def check(context: Context) -> Iterator[Finding]:
    stale = [*_stale_marks(context), *_stale_loaders(context)]
    found = (_finding(context, tail) for tail in tails(context.module))
    # A subclass that obstructs its base's tail has the same place, and must not hide the fix.
    ranked = sorted(filter(None, found), key=lambda finding: finding.fix is not None)
    distinct = {finding.place: finding for finding in ranked}
    yield from (replace(finding, severity=Severity.ERROR) for finding in stale)
    yield from distinct.values()


def _place(node: ast.AST, scope: Scope) -> Place:
    assert isinstance(node, ast.expr | ast.stmt | ast.arg)
    place = scope.module.source.place(node)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        header = scope.module.source.line(place.start.row).rstrip()
        return place._replace(end=place.start._replace(column=len(header) + 1))
    return place


def _finding(context: Context, tail: Tail) -> Finding | None:
    is_home = tail.scope.module is context.module
    if not tail.clear_runs:
        return _obstructed(context, tail) if is_home else None
    missing = missing_marks(tail, context.module)
    if not missing.places and (tail.is_fixable or not tail.readers):
        return None
    if not tail.is_fixable and not is_home:
        return None
    run = tail.clear_runs[0]
    places: list[tuple[ast.AST, Scope]] = [*missing.places, (tail.node, tail.scope)]
    if is_home or len(missing.places) > len(missing.loaders):
        places[:0] = [(s.node, s.scope) for s in run.steps if s.scope.module is context.module]
    fix, refusal = _fix(context, tail, missing)
    count = len({s.node for each in tail.clear_runs for s in each.steps if s.role is not Role.CALL})
    steps = f"{count} steps" if count > 1 else "a step"
    return context.rule.finding(
        f"`{tail.dataset}` ends in {steps}, from `{run.steps[0].label}` on, that can run once for "
        f"each batch: {_saving(run)}",
        _place(*places[0]),
        related=tuple(_path(tail, run)),
        fix=fix,
        refusal=refusal,
        subject=_place(tail.node, tail.scope) if fix else None,
    )


def _fix(context: Context, tail: Tail, missing: Missing) -> tuple[Fix | None, str | None]:
    from codedag_lint.codemod.expressions import CannotRewrite
    from codedag_lint.codemod.tails import tail_edits

    if not tail.is_fixable:
        refusals = (reader.refusal for reader in tail.readers)
        return None, next(refusals, "no `DataLoader` is seen to read this dataset directly")
    try:
        edits = tail_edits(missing, context.options.vendored_ops)
    except CannotRewrite as error:
        return None, str(error)
    return Fix("Leave them to the batch with `ops.tail`", edits, group=_GROUP), None


def _saving(run: Run) -> str:
    width, size = sizes.width(run), sizes.pixels(run)
    if width == 1:
        return "its images then stay uint8 throughout"
    text = f"images then travel as uint8, at 1 byte a value instead of {width or '4 or 8'}"
    if size is None:
        return text
    saved = size[0] * size[1] * 3 * ((width or 4) - 1)
    return f"{text} (at least {saved:,} bytes less for each {size[0]}x{size[1]} colour image)"


def _path(tail: Tail, run: Run) -> Iterator[Related]:
    """From the loader to the cut."""
    for call, scope in dict.fromkeys((reader.call, reader.scope) for reader in tail.readers):
        yield Related(f"This loader reads `{tail.dataset}`", _place(call, scope))
    is_method = isinstance(tail.node, ast.FunctionDef)
    what = f"`{tail.scope.qualified_name}`" if is_method else "this transform"
    yield Related(f"Each sample comes from {what}", _place(tail.node, tail.scope))
    cut = run.steps[0]
    callers = {s.scope: s for s in reversed(run.steps) if s.role is Role.CALL and s.label}
    if cut.scope is not tail.scope and (step := callers.get(tail.scope)):
        yield Related(f"That calls `{step.label}`", _place(step.node, step.scope))
    yield Related(f"The cut falls before `{cut.label}`", _place(cut.node, cut.scope))


def _obstructed(context: Context, tail: Tail) -> Finding:
    run = next((each for each in tail.runs if each.ending), tail.runs[0])
    assert run.obstacle
    own = [step for step in run.steps if step.scope.module is context.module]
    first = run.ending or next(iter(own), None)
    place = _place(first.node, first.scope) if first else _place(tail.node, tail.scope)
    conversion = run.steps[0]
    return context.rule.finding(
        f"`{tail.dataset}` widens its images for each sample, from `{conversion.label}` on. Done "
        f"last, that could run once for each batch: {_saving(run)}",
        place,
        related=(*_path(tail, run), _here(run.obstacle, "This keeps the steps from the batch")),
        refusal=f"after that the image {run.obstacle.reason}",
    )


def _here(obstacle: Obstacle, message: str) -> Related:
    return Related(message, _place(obstacle.node, obstacle.scope))


def _stale_marks(context: Context) -> Iterator[Finding]:
    for marked in marked_functions(context.module.scope):
        if obstacle := marked.obstacle:
            yield _stale(context, marked, obstacle)


def _stale(context: Context, marked: Marked, obstacle: Obstacle) -> Finding:
    from codedag_lint.codemod.tails import unmark_edits

    first = marked.declaration or marked.calls[0]
    return context.rule.finding(
        f"An image is deferred by `ops.tail`, but {obstacle.reason}",
        _place(first, marked.scope),
        related=(_here(obstacle, "The image reaches other code here"),),
        fix=Fix("Remove the function's marks", unmark_edits(marked), group=_GROUP),
    )


def _stale_loaders(context: Context) -> Iterator[Finding]:
    module = context.module
    for scope in module.scope.walk_with("to_device"):
        for call in scope.nodes(ast.Call):
            keyword = next((each for each in call.keywords if each.arg == "to_device"), None)
            if keyword is None or not marks.is_wrapped(call, scope):
                continue
            parts = marks.paths(getattr(keyword.value, "elts", ()))
            if not all(is_sent_to_device(call, scope, part) for part in parts):
                from codedag_lint.codemod.tails import unsend_edits

                edits = unsend_edits(call, keyword, module.source)
                yield context.rule.finding(
                    "A batch may arrive on the device, but not every use sends it there first",
                    module.source.place(keyword),
                    fix=Fix("Remove `to_device`", edits, group=_GROUP),
                )
