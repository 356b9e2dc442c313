"""The marks that a tail needs in one file, and does not have yet."""

import ast
from dataclasses import dataclass, field
from itertools import takewhile

from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Keys
from codedag_lint.analysis.tails import marks
from codedag_lint.analysis.tails.arrival import is_sent_to_device
from codedag_lint.analysis.tails.following import Run, Wrapping
from codedag_lint.analysis.tails.steps import WARPS, Step
from codedag_lint.analysis.tails.survey import Reader, Tail

_Site = tuple[ast.Call, Scope]


@dataclass
class Missing:
    module: Module
    #: The expressions that need `defer`, `give` or `store` around them.
    deferrals: list[Wrapping] = field(default_factory=list)
    #: The calls that need `step`, with the parts of the result that it does not list yet.
    steps: dict[_Site, frozenset[Keys]] = field(default_factory=dict)
    #: What each function has yet to accept.
    declarations: dict[Scope, frozenset[Keys]] = field(default_factory=dict)
    #: The loaders to replace, with the parts of a batch that may arrive on the device.
    loaders: dict[_Site, frozenset[Keys]] = field(default_factory=dict)

    @property
    def places(self) -> list[tuple[ast.expr | ast.stmt, Scope]]:
        """Where `ops` will be named. Empty if nothing is missing."""
        functions = [
            (each.node, each.parent)
            for each in self.declarations
            if each.parent and isinstance(each.node, ast.FunctionDef | ast.Lambda)
        ]
        wrapped = [(each.node, each.scope) for each in self.deferrals]
        return [*wrapped, *self.steps, *functions, *self.loaders]


def missing_marks(tail: Tail, module: Module, cut: Step | None = None) -> Missing:
    """For the tail to begin at `cut`, which is by default the earliest of its cuts."""
    missing = Missing(module)
    runs = tail.runs_from(cut)
    # A tail that has been given a later cut keeps it.
    if cut is None and any(run.steps[0].widens and _is_begun(run.steps[0]) for run in runs):
        runs = [run for run in runs if run.steps[0].widens or _is_marked_early(run)]
    for run in runs:
        _add_run(missing, run)
    for reader in tail.readers:
        if reader.scope.module is module and not reader.refusal:
            _add_loader(missing, reader)
    return missing


def _is_marked_early(run: Run) -> bool:
    """A warp counts as such: it becomes a step only by a fix that follows the tail's."""
    if run.steps[0].label in WARPS:
        return True
    return any(map(_is_begun, takewhile(lambda step: not step.widens, run.steps)))


def _is_begun(first: Step) -> bool:
    if first.parts:
        return marks.mark(getattr(first.node, "func", None), "step", first.scope) is not None
    return marks.mark(first.image, "defer", first.scope) is not None


def _add_run(missing: Missing, run: Run) -> None:
    first = run.steps[0]
    needs_deferral = first.image and not first.parts and not _is_begun(first)
    begun = [Wrapping(first.image, first.scope, "defer")] if first.image and needs_deferral else []
    for each in (*begun, *run.wrappings):
        if each.scope.module is missing.module and each not in missing.deferrals:
            missing.deferrals.append(each)
    for step in run.steps:
        if step.parts and step.scope.module is missing.module:
            assert isinstance(step.node, ast.Call)
            mark = marks.mark(step.node.func, "step", step.scope)
            if parts := step.parts - (marks.spared(mark) if mark else frozenset()):
                call = step.node, step.scope
                missing.steps[call] = missing.steps.get(call, frozenset()) | parts
    for function, keys in run.accepted:
        if function.module is missing.module and keys not in marks.accepted(function):
            missing.declarations[function] = missing.declarations.get(function, frozenset()) | {
                keys
            }


def _add_loader(missing: Missing, reader: Reader) -> None:
    call, scope = reader.call, reader.scope
    if not marks.is_wrapped(call, scope):
        sent = {part for part in reader.parts if is_sent_to_device(call, scope, part)}
        missing.loaders[call, scope] = missing.loaders.get((call, scope), frozenset()) | sent
