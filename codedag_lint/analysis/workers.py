"""DataLoaders, and the code that their workers run: Dataset methods, transforms and collation."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.names import External
from codedag_lint.analysis.objects import (
    Arguments,
    Callee,
    Frame,
    Instance,
    Items,
    Supplied,
    Value,
    Values,
)
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.trees import last_name

FETCHES = ("__getitem__", "__getitems__", "__iter__", "__next__")
_LOADER_PARAMETERS = (
    "dataset", "batch_size", "shuffle", "sampler", "batch_sampler", "num_workers", "collate_fn",
    "pin_memory", "drop_last", "timeout", "worker_init_fn", "multiprocessing_context",
)  # fmt: skip
# Datasets and transforms of these libraries use the datasets and transforms that they are given.
_CONTAINERS = (
    "torch.utils.data.", "torch.nn.Sequential", "torchvision.datasets.", "torchvision.transforms.",
    "torchaudio.datasets.", "albumentations.", f"{names.OPS}.torchvision.",
)  # fmt: skip
_MAX_FRAMES = 500


class Step(NamedTuple):
    """A frame that workers enter, and the way there."""

    frame: Frame
    #: The expression that enters it.
    entrance: Supplied
    previous: "Step | None"

    @property
    def trail(self) -> list["Step"]:
        return [*self.previous.trail, self] if self.previous else [self]


class WorkerEvaluator(Evaluator):
    """Evaluates code as a worker sees it: `get_worker_info()` is not None there."""

    def equals(self, value: Value, constant: object) -> bool | None:
        if isinstance(value, Instance) and constant is None:
            libraries = value.library_names
            if any(name.endswith(".get_worker_info") for name in libraries):
                return False
        return super().equals(value, constant)


@dataclass(frozen=True)
class Loader:
    call: ast.Call
    frame: Frame
    arguments: Arguments
    evaluator: Evaluator

    def given(self, parameter: str) -> list[Supplied]:
        return self.arguments.get(_LOADER_PARAMETERS.index(parameter), parameter)

    def values(self, parameter: str) -> Values:
        return self.evaluator.all_values(self.given(parameter))

    def steps(self) -> list[Step]:
        """Everything that a worker of this loader can run, nearest first."""
        walk = _Walk(self.evaluator)
        entrance = Supplied(self.call, self.frame)
        walk.fetch(self.values("dataset"), FETCHES, entrance, None)
        walk.call(self.values("collate_fn") + self.values("worker_init_fn"), None, entrance, None)
        return walk.finish()


def dataset_steps(making: ast.Call, scope: Scope) -> list[Step]:
    """What fetching from the object made by a call can run, with or without a loader."""
    evaluator = Evaluator()
    walk, frame = _Walk(evaluator), evaluator.frame(scope)
    walk.fetch(evaluator.values(making, frame), FETCHES, Supplied(making, frame), None)
    return walk.finish()


def is_dataset_class(scope: Scope) -> bool:
    bases = names.lineage(scope) if scope.is_class else ()
    return any(
        isinstance(base, External)
        and base.name.startswith(("torch.utils.data.", "torchvision.datasets.", "torchaudio.data"))
        and not base.name.endswith(("DataLoader", "Sampler"))
        for base in bases
    )


def _is_loader_class(symbol: object) -> bool:
    if isinstance(symbol, names.Partial):
        return _is_loader_class(symbol.target)
    bases = names.lineage(symbol) if isinstance(symbol, Scope) and symbol.is_class else (symbol,)
    return any(
        isinstance(base, External)
        and base.name.startswith("torch.utils.data.")
        and base.name.endswith(".DataLoader")
        for base in bases
    )


@per_scope
def loader_calls(scope: Scope) -> list[ast.Call]:
    return [
        call
        for call in scope.nodes(ast.Call)
        if (call.keywords or len(call.args) > 5 or isinstance(call.func, ast.Name))
        and any(map(_is_loader_class, names.meanings(call.func, scope)))
    ]


def loaders(call: ast.Call, scope: Scope, evaluator: Evaluator) -> Iterator[Loader]:
    """The loaders that a call makes: one for each known call of the function around it."""
    frames = evaluator.entered_from(scope) if scope.is_function else []
    for frame in frames or [evaluator.frame(scope)]:
        if not evaluator.may_run(call, frame):
            continue
        for made in evaluator.values(call, frame):
            if isinstance(made, Instance) and _is_loader_class(made.maker):
                yield Loader(call, frame, library_arguments(made, evaluator), evaluator)


def library_arguments(instance: Instance, evaluator: Evaluator) -> Arguments:
    """What the constructor of an instance's library base class is given."""
    constructors = evaluator.constructors(instance)
    if not constructors:
        return instance.arguments or Arguments(complete=False)
    frame = constructors[-1]
    for call in frame.scope.nodes(ast.Call):
        if isinstance(call.func, ast.Attribute) and call.func.attr == "__init__":
            given = evaluator.arguments(call, frame)
            explicit_self = not isinstance(call.func.value, ast.Call)
            return Arguments(given.positional[explicit_self:], given.keywords, given.complete)
    return Arguments()


class _Walk:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._steps: list[Step] = []
        self._seen: set[object] = set()

    def finish(self) -> list[Step]:
        for step in self._steps:
            self._follow(step)
        return self._steps

    def _add(self, frame: Frame, entrance: Supplied, previous: Step | None) -> None:
        recursive = previous and any(
            (step.frame.scope, step.frame.receiver) == (frame.scope, frame.receiver)
            for step in previous.trail
        )
        if frame not in self._seen and not recursive and len(self._steps) < _MAX_FRAMES:
            self._seen.add(frame)
            self._steps.append(Step(frame, entrance, previous))

    def fetch(
        self, values: Values, methods: tuple[str, ...], entrance: Supplied, previous: Step | None
    ) -> None:
        for value in values:
            if isinstance(value, Instance):
                for name in methods:
                    for method in self._evaluator.method(value, name, entrance.frame):
                        frame = self._evaluator.enter(method, Arguments(complete=False))
                        self._add(frame, entrance, previous)
                self._open(value, None, entrance, previous)

    def call(
        self, values: Values, arguments: Arguments | None, entrance: Supplied, previous: Step | None
    ) -> None:
        for value in values:
            given = arguments or Arguments(complete=False)
            for frame in self._evaluator.called(value, given, entrance.frame):
                self._add(frame, entrance, previous)
            if isinstance(value, Instance):
                self._open(value, arguments, entrance, previous)

    def _open(
        self, owner: Instance, first: Arguments | None, entrance: Supplied, previous: Step | None
    ) -> None:
        """Follows what a library's container holds. Its first member gets the `first` arguments."""
        if owner in self._seen or not any(n.startswith(_CONTAINERS) for n in owner.library_names):
            return
        self._seen.add(owner)
        members = library_arguments(owner, self._evaluator).everything
        for member in members:
            values = self._evaluator.values(*member)
            for value in values:
                if isinstance(value, Items):
                    members += [each for _, each in value.entries if each not in members]
            held = tuple(each for each in values if isinstance(each, Instance | Callee))
            if held:
                self.call(held, first, entrance, previous)
                self.fetch(held, FETCHES, entrance, previous)
                first = None

    def _follow(self, step: Step) -> None:
        evaluator = self._evaluator
        for frame in own_frames(step.frame, evaluator):
            scope = frame.scope
            for call in scope.nodes(ast.Call):
                library = names.dotted(call.func, scope)
                if library in ("builtins.map", "builtins.filter") and call.args:
                    self.call(self._live(call.args[0], frame), None, Supplied(call, frame), step)
                elif library in ("builtins.iter", "builtins.next") and call.args:
                    self.fetch(
                        self._live(call.args[0], frame), FETCHES, Supplied(call, frame), step
                    )
                elif not library and (callees := self._live(call.func, frame)):
                    self.call(
                        callees, evaluator.arguments(call, frame), Supplied(call, frame), step
                    )
                if last_name(call.func) == "__getitem__" and isinstance(frame.receiver, Instance):
                    self._open(frame.receiver, None, Supplied(call, frame), step)
            for item in scope.nodes(ast.Subscript):
                if isinstance(item.ctx, ast.Load):
                    self.fetch(
                        self._live(item.value, frame), FETCHES[:1], Supplied(item, frame), step
                    )
            iterated = [node.iter for node in scope.nodes(ast.For)]
            iterated += [node.value for node in scope.nodes(ast.YieldFrom)]
            for node in iterated:
                self.fetch(self._live(node, frame), FETCHES[2:], Supplied(node, frame), step)

    def _live(self, node: ast.expr, frame: Frame) -> Values:
        values = self._evaluator.values(node, frame)
        objects = tuple(each for each in values if isinstance(each, Instance | Callee))
        return objects if objects and self._evaluator.may_run(node, frame) else ()


def own_frames(frame: Frame, evaluator: Evaluator) -> list[Frame]:
    """A frame, and those of the comprehensions that it runs."""
    frames = [frame]
    for each in frames:
        for inner in each.scope.children.values():
            if inner.is_comprehension and evaluator.may_run(inner.node, each):
                frames.append(evaluator.frame(inner, outer=each))
    return frames
