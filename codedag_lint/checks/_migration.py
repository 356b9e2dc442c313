"""What `migratable-call` and `migratable-array-math` share: a chain becomes findings."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from codedag_lint.analysis.arrays.chains import Chain, Link, Part, chains
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.arrays.verdicts import Outcome
from codedag_lint.analysis.tails.stale import marked_functions
from codedag_lint.analysis.transforms import fetching_scopes
from codedag_lint.catalog.finding import Finding, Fix, Place, Related
from codedag_lint.catalog.opspec import Parity
from codedag_lint.catalog.rules import rule
from codedag_lint.checks._context import Context

_SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "neg": "-", "iadd": "+=", "isub": "-=", "imul": "*=", "itruediv": "/=",
}  # fmt: skip
_MAX_NAMED = 5


def label(operation: Operation) -> str:
    """An operation as users know it, in backticks."""
    owner, _, name = operation.name.rpartition(".")
    if owner == "operator":
        return f"`{_SYMBOLS[name]}`"
    short = {"numpy.ndarray": "", "PIL.Image.Image": "Image"}.get(owner, owner)
    return f"`{short}.{name}`"


def place(operation: Operation) -> Place:
    return operation.scope.module.source.place(operation.node)


def findings(context: Context, *, media: bool) -> Iterator[Finding]:
    codes = {True: rule("migratable-call").code, False: rule("migratable-array-math").code}
    marked = marked_functions(context.module.scope)
    deferred = {step.node for function in marked for step in function.run.steps}

    in_tails = cache(partial(_tail_steps, context))

    def wanted(link: Link) -> bool:
        code = codes[link.operation.is_media]
        if link.operation.node in deferred:
            return False
        if not link.operation.is_media and in_tails().get(link.operation.node):
            return False
        return code in context.options.codes and not context.silenced(
            code, link.operation.node.lineno
        )

    for group, chain in enumerate(chains(context.module.scope)):
        for part in chain.parts(wanted):
            if part.is_media != media:
                continue
            if media or not (part.refusal and part.head.operation.node in in_tails()):
                yield from _part_findings(context, chain, part, group)
    if media and context.options.own_specs:
        from codedag_lint.analysis.arrays.own import own_calls

        yield from (_own_finding(context, each) for each in own_calls(context.module.scope))


def _tail_steps(context: Context) -> dict[ast.AST, bool]:
    """The steps that `batchable-tail` reports, and whether it can leave each to the batch."""
    from codedag_lint.analysis.tails.survey import tails

    code = rule("batchable-tail").code
    steps: dict[ast.AST, bool] = {}
    for tail in tails(context.module) if code in context.options.codes else ():
        if not tail.is_fixable and tail.scope.module is not context.module:
            continue
        for run in tail.clear_runs or tail.runs:
            own = [step.node for step in run.steps if step.scope.module is context.module]
            if not any(context.silenced(code, getattr(node, "lineno", 0)) for node in own):
                steps |= {node: tail.is_fixable or steps.get(node, False) for node in own}
    return steps


def _own_finding(context: Context, operation: Operation) -> Finding:
    from codedag_lint.codemod.expansion import expansion_edits
    from codedag_lint.codemod.expressions import CannotRewrite

    spec, fix, refusal = operation.spec, None, None
    try:
        edits = expansion_edits(operation, context.options.vendored_ops)
        fix = Fix("Expand the project's OpSpec, though nothing checks its results", edits, False)
    except CannotRewrite as error:
        refusal = str(error)
    target = f"`{spec.target}`" if spec.target_func else "the device"
    message = f"{label(operation)} can move to {target} (parity: that of the project's OpSpec)"
    return context.rule.finding(message, place(operation), fix=fix, refusal=refusal)


def _part_findings(context: Context, chain: Chain, part: Part, group: int) -> Iterator[Finding]:
    """One, and one more for each expression that is too deep to be rewritten with the rest."""
    while part.links and not (refusal := part.refusal):
        from codedag_lint.codemod.expressions import CannotRewrite
        from codedag_lint.codemod.unnesting import TooDeep

        try:
            yield _finding(context, part, fix=_fix(context, chain, part, group))
            return
        except TooDeep as error:
            stuck = [link for link in part.links if link.operation.node in error.nodes]
            yield _finding(context, replace(part, links=stuck), refusal=str(error))
            part = chain.rest_of(part, stuck)
        except CannotRewrite as error:
            refusal = str(error)
            break
    if part.links:
        yield _finding(context, part, refusal=refusal)


def _fix(context: Context, chain: Chain, part: Part, group: int) -> Fix:
    from codedag_lint.codemod.migration import migration_edits

    edits = migration_edits(chain, part.links, context.options.vendored_ops)
    action = "Call it through `ops`" if len(part.links) == 1 else "Call them through `ops`"
    safe = part.outcome is Outcome.SAFE
    return Fix(action if safe else f"{action}, though {part.reason}", edits, safe, group)


def _finding(
    context: Context, part: Part, *, fix: Fix | None = None, refusal: str | None = None
) -> Finding:
    return context.rule.finding(
        _message(part),
        place(part.head.operation),
        related=tuple(_related(part)),
        fix=fix,
        refusal=refusal,
    )


def _listed(words: list[str]) -> str:
    words = list(dict.fromkeys(words))
    if len(words) > _MAX_NAMED:
        words[_MAX_NAMED - 1 :] = [f"{len(words) - _MAX_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _message(part: Part) -> str:
    operations = [link.operation for link in part.links]
    specs = [operation.spec for operation in operations]
    exactly_one = len({spec.target for spec in specs}) == 1
    targets = [f"`{spec.target if exactly_one else spec.target_lib}`" for spec in specs]
    what = _listed([label(operation) for operation in operations])
    chained = f" as one chain of {len(operations)} steps" if len(operations) > 1 else ""
    return f"{what} can move to {_listed(targets)}{chained} (parity: {_parity(part)})"


def _parity(part: Part) -> str:
    verdicts = [link.verdict for link in part.links]
    idle = [label(link.operation) for link in part.links if link.verdict.is_idle]
    match max((each.parity for each in verdicts), key=list(Parity).index):
        case Parity.EXACT if idle:
            return f"exact, as `exact=True` leaves {_listed(idle)} on the host"
        case Parity.EXACT if any(each.flag == "exact" for each in verdicts):
            return "exact, as floats that would differ keep to the original"
        case Parity.EXACT:
            return "exact"
        case Parity.CLOSE:
            return "exact for integers, within 1e-5 for floats"
        case Parity.APPROXIMATE:
            tolerance = next((each.tolerance for each in verdicts if each.tolerance), "")
            return f"approximate, within {tolerance or '1e-5 before rounding'}"
    return "untested, so compare the results"


def _related(part: Part) -> Iterator[Related]:
    head = part.head.operation
    rows = {head.node.lineno}
    for link in part.links:
        operation, amplifier = link.operation, link.verdict.amplifier
        if operation.node.lineno not in rows:
            rows.add(operation.node.lineno)
            yield Related(f"{label(operation)} is in the same chain", place(operation))
        if amplifier:
            effect = "only a bit-exact kernel may run" if link.verdict.flag else "it may change"
            fate = "is rounded or compared" if amplifier.seen else "goes where its error may grow"
            message = f"A float result of {label(operation)} {fate}, so {effect}"
            yield Related(message, amplifier.scope.module.source.place(amplifier.node))
    dataset = fetching_scopes(head.scope.module.scope).get(head.scope.host)
    if dataset and isinstance(dataset.node, ast.ClassDef):
        message = f"`{dataset.name}` runs this. In a DataLoader worker it stays on the CPU"
        yield Related(message, dataset.module.source.place(dataset.node.bases[0]))
