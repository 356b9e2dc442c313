"""The datasets' tails that the static analysis has proved, and what the trace saw of each."""

import ast
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.tails.following import Run
from codedag_lint.analysis.tails.missing import missing_marks
from codedag_lint.analysis.tails.steps import Step
from codedag_lint.analysis.tails.survey import Tail, fixable_tails
from codedag_lint.planning.replays import Column
from codedag_lint.planning.sources import Workspace, source_files, traced_files
from codedag_lint.tracing.trace import Loader, Stage, Trace, Value

RULE = "batchable-tail"

_MAX_CHANNELS = 4
_FETCHES = ("__getitem__", "__iter__", "__next__")


class Conversion(NamedTuple):
    """A step that widens uint8 images, and all that follows it."""

    run: Run
    column: Column
    images: int


@dataclass(eq=False)
class TracedTail:
    #: Several only for a library's datasets, which the trace cannot tell apart.
    tails: list[Tail]
    loaders: list[Loader]
    #: Those in these loaders, for each step that ran in the user's code.
    stages: dict[ast.AST, list[Stage]]
    conversions: list[Conversion]

    @property
    def modules(self) -> list[Module]:
        """Those that its marks can fall in."""
        scopes: list[Scope] = [reader.scope for tail in self.tails for reader in tail.readers]
        for run in (run for tail in self.tails for run in tail.clear_runs):
            scopes += [*(step.scope for step in run.steps), *(each for each, _ in run.accepted)]
        return list(dict.fromkeys(scope.module for scope in scopes))


def path_of(scope: Scope) -> Path:
    return Path(os.path.realpath(scope.module.path))


class _Index:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._by_id = trace, {stage.id: stage for stage in trace.stages}
        self._loaders = {loader.stage: loader for loader in trace.loaders if loader.samples}
        self._files = traced_files(trace)

    def loader_of(self, stage: Stage) -> Loader | None:
        while stage.parent is not None and stage.id not in self._loaders:
            stage = self._by_id[stage.parent]
        return self._loaders.get(stage.id)

    def at(self, step: Step) -> list[Stage]:
        node = step.node
        span = node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
        return [
            each
            for each in self._files.get(path_of(step.scope), ())
            if (each.row, each.column, each.end_row, each.end_column) == span
            and each.kind in ("call", "operator")
        ]

    def loaders_of(self, tail: Tail) -> list[Loader]:
        fetches = [e for e in self._trace.stages if e.in_loader and e.kind == "function"]
        if not isinstance(tail.node, ast.FunctionDef):
            own = [self.loader_of(each) for each in fetches if each.name.endswith(_FETCHES)]
            return [each for each in self._loaders.values() if each not in own]
        first = min([tail.node.lineno, *(each.lineno for each in tail.node.decorator_list)])
        in_file = {each.id for each in self._files.get(path_of(tail.scope), ())}
        own = [
            self.loader_of(each)
            for each in fetches
            if each.id in in_file and first <= each.row <= tail.node.lineno
        ]
        return [each for each in self._loaders.values() if each in own]

    def wide_parts(self, loaders: list[Loader]) -> list[Value]:
        """The float images in their batches, the largest first."""
        values = (value for loader in loaders for value in self._by_id[loader.stage].outputs)
        wide = [each for each in values if "float" in each.dtype and len(each.shape) in (3, 4)]
        return sorted(wide, key=lambda each: -each.bytes)


def _extent(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """The channels, rows and columns."""
    if len(shape) == 2:
        return 1, shape[0], shape[1]
    first, second, last = shape
    return (first, second, last) if first <= _MAX_CHANNELS else (last, first, second)


def _conversion(traced: TracedTail, run: Run, parts: list[Value]) -> Conversion | None:
    first, loader = run.steps[0], max(traced.loaders, key=lambda each: each.samples)
    if first.image is None and parts:  # A transform, whose own call the trace does not see.
        shape, images = parts[0].shape[1:], sum(each.samples for each in traced.loaders)
    else:
        stages = traced.stages.get(first.node, [])
        given = [value for stage in stages for value in stage.inputs[:1]]
        if not given or any(e.dtype != "uint8" or len(e.shape) not in (2, 3) for e in given):
            return None
        shape, images = given[0].shape, sum(stage.calls for stage in stages)
    alike = [each for each in parts if math.prod(each.shape[1:]) == math.prod(shape)]
    is_wider = bool(alike) and alike[0].dtype == "float64"
    column = Column(
        *_extent(shape),
        dtype="float64" if is_wider else "float32",
        interleaved=bool(alike) and alike[0].shape[-1] <= _MAX_CHANNELS,
        batch_size=max(round(loader.samples / max(loader.batches, 1)), 1),
        in_workers=loader.workers > 0,
    )
    return Conversion(run, column, images) if column.channels <= _MAX_CHANNELS else None


def find_tails(trace: Trace, workspace: Workspace) -> list[TracedTail]:
    """Those that a traced loader ran, and that are not marked yet. Raises StaleTrace."""
    if not trace.loaders:
        return []
    modules = filter(None, map(workspace.module, source_files(trace)))
    index, fixable = _Index(trace), fixable_tails(modules)
    groups = [[tail] for tail in fixable if isinstance(tail.node, ast.FunctionDef)]
    groups.append([tail for tail in fixable if not isinstance(tail.node, ast.FunctionDef)])
    found = []
    for group in filter(None, groups):
        traced = TracedTail(group, index.loaders_of(group[0]), {}, [])
        marks = (missing_marks(tail, module) for tail in group for module in traced.modules)
        if not traced.loaders or not any(each.places for each in marks):
            continue
        runs = group[0].clear_runs
        for step in (step for run in runs for step in run.steps):
            if stages := [e for e in index.at(step) if index.loader_of(e) in traced.loaders]:
                traced.stages[step.node] = stages
        if not traced.stages and all(step.image for run in runs for step in run.steps):
            continue  # It is in a transform or a branch that this run did not use.
        widening = {run.steps[0].node: run for run in reversed(runs) if run.steps[0].widens}
        parts = index.wide_parts(traced.loaders)
        conversions = (_conversion(traced, run, parts) for run in widening.values())
        traced.conversions = list(filter(None, conversions))
        # Of several lists of transforms that a dataset may be given, each sample meets one.
        listed = [each for each in traced.conversions if each.run.steps[0].image is None]
        traced.conversions = [e for e in traced.conversions if not any(e is x for x in listed[1:])]
        found.append(traced)
    return found
