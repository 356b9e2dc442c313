"""The tails of a dataset object, as the batch runtime would reach them."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.objects import Arguments, Frame, Instance, Items, Values
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.tails import evidence
from codedag_lint.analysis.tails.following import Run
from codedag_lint.analysis.tails.markable import is_generator
from codedag_lint.analysis.tails.pipelines import transforming_class
from codedag_lint.analysis.tails.runs import Runs
from codedag_lint.analysis.tails.steps import Role
from codedag_lint.analysis.workers import library_arguments

_JOINERS = ("Subset", "random_split", "ConcatDataset", "ChainDataset")
_UNSEEN = Arguments(complete=False)


class Fetch(NamedTuple):
    """One way in which samples are made."""

    name: str
    #: The method that gives the sample, or the transform that a library's dataset is given.
    node: ast.AST
    scope: Scope
    runs: list[Run]


def fetches(values: Values, evaluator: Evaluator, loading: Frame) -> Iterator[Fetch]:
    """`loading` is where the datasets are given to a loader."""
    runs = Runs(evaluator, loading)
    pending = list(values)
    for dataset in pending:
        if not isinstance(dataset, Instance):
            continue
        frames = _entrances(dataset, evaluator)
        for frame in frames or ():
            name = getattr(dataset.maker, "name", "")
            yield Fetch(name, frame.scope.node, frame.scope, _worthwhile(runs.begun_in(frame)))
        for library in dataset.library_names if frames is None else ():
            given, short = library_arguments(dataset, evaluator), library.rpartition(".")[2]
            if library.startswith("torch.utils.data.") and short in _JOINERS:
                pending += [each for each in _joined(given, evaluator) if each not in pending]
        if frames is None and (transformed := runs.begun_by_library(dataset)):
            (node, frame), found = transformed
            yield Fetch(transforming_class(dataset), node, frame.scope, _worthwhile(found))


def _joined(given: Arguments, evaluator: Evaluator) -> Values:
    first = evaluator.all_values(given.everything[:1])
    return first + evaluator.elements(tuple(each for each in first if isinstance(each, Items)))


def _entrances(dataset: Instance, evaluator: Evaluator) -> list[Frame] | None:
    """The frames whose results go straight to the loader. None if the library's code does that."""
    if not isinstance(dataset.maker, Scope):
        return None
    outside = evaluator.frame(dataset.maker)

    def method(name: str) -> list[Frame]:
        return [evaluator.enter(each, _UNSEEN) for each in evaluator.method(dataset, name, outside)]

    if method("__getitems__"):
        return []
    if not any(name.endswith(".IterableDataset") for name in dataset.library_names):
        return method("__getitem__") or None
    frames = []
    for frame in method("__iter__"):
        frames += [frame] if is_generator(frame.scope) else []
        for result in frame.scope.results if not is_generator(frame.scope) else ():
            if isinstance(result, ast.Call) and _is_iter(result, frame.scope):
                result = result.args[0]
            frames += _generators(result, frame, evaluator)
            if evaluator.values(result, frame) == (dataset,):
                frames += method("__next__")
    for frame in frames:
        for each in frame.scope.nodes(ast.YieldFrom):
            known = [entered.scope for entered in frames]
            frames += [e for e in _generators(each.value, frame, evaluator) if e.scope not in known]
    return frames if method("__iter__") else None


def _generators(iterator: ast.expr, frame: Frame, evaluator: Evaluator) -> list[Frame]:
    if isinstance(iterator, ast.GeneratorExp):
        return [evaluator.frame(frame.scope.children[iterator], outer=frame)]
    entered = evaluator.entered(iterator, frame) if isinstance(iterator, ast.Call) else []
    return [each for each in entered if is_generator(each.scope)]


def _is_iter(call: ast.Call, scope: Scope) -> bool:
    return len(call.args) == 1 and names.dotted(call.func, scope) == "builtins.iter"


def _worthwhile(runs: list[Run]) -> list[Run]:
    """Those that widen an image, and the flips and tables that lead to them."""
    widening = [run for run in runs if evidence.starts_wide(run) and evidence.is_of_image(run)]
    clear = [run.steps[0] for run in widening if run.obstacle is None]
    earlier = [
        run
        for run in runs
        if run.obstacle is None and run.steps[0].role is Role.AUGMENTING and run.conversion in clear
    ]
    return earlier + widening
