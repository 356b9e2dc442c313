"""The tails that a file has a part in: as a dataset, as a transform or as a loader."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arrays.fetching import is_dataset
from codedag_lint.analysis.calls import MAX_CALLING_FILES, call_sites, makings
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.objects import Constant, Instance
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Keys
from codedag_lint.analysis.tails import marks
from codedag_lint.analysis.tails.datasets import Fetch, fetches
from codedag_lint.analysis.tails.following import Run
from codedag_lint.analysis.tails.steps import Step
from codedag_lint.analysis.workers import FETCHES, Loader, loader_calls, loaders

_TORCHS = ("torch.utils.data.DataLoader", "torch.utils.data.dataloader.DataLoader")
#: A file of transforms has one of these. Nothing is worked out for any other file.
#: As one pattern, or one that ignores case, they take seven times as long.
_CONVERSIONS = tuple(map(re.compile, (
    r"/ ?(?:255|127\.5)\b", r"\( ?(?:255|127\.5)\b", r"to_?tensor\(", r"- ?(?:self\.)?_?mean\b",
    r"astype\(\W?(?:np\.|numpy\.)?float", r"from_numpy\(.*\.float\(", r" in self\._?transforms\b",
)))  # fmt: skip


class Reader(NamedTuple):
    """A call that makes a DataLoader."""

    call: ast.Call
    scope: Scope
    #: Why it cannot be ours, as a clause.
    refusal: str
    #: Where its batches hold the images. Empty if it has a `collate_fn` of its own.
    parts: frozenset[Keys]


@dataclass
class Tail:
    """All that one method, or one transform of a library's dataset, does last to its images."""

    #: The name of the dataset's class.
    dataset: str
    node: ast.AST
    scope: Scope
    runs: list[Run] = field(default_factory=list)
    readers: list[Reader] = field(default_factory=list)

    @property
    def clear_runs(self) -> list[Run]:
        """Those without an obstacle, the longest first."""
        clear = (run for run in self.runs if run.obstacle is None)
        return sorted(clear, key=lambda run: -len(run.steps))

    @property
    def cuts(self) -> list[Step]:
        """The steps at which it can begin, the earliest first."""
        return list(dict.fromkeys(run.steps[0] for run in self.clear_runs))

    def runs_from(self, cut: Step | None = None) -> list[Run]:
        """Without the flips and tables before the cut. A conversion is never left out."""
        return [
            run
            for run in self.clear_runs
            if cut is None or run.steps[0].widens or cut not in run.steps[1:]
        ]

    @property
    def is_fixable(self) -> bool:
        return bool(self.clear_runs) and any(not reader.refusal for reader in self.readers)


def tails(module: Module) -> list[Tail]:
    return _tails(module.scope)


def fixable_tails(modules: Iterable[Module]) -> list[Tail]:
    """Those that the loaders of these files read, and that `--fix` can leave to the batch."""
    found: dict[ast.AST, Tail] = {}
    for fetch, reader in (each for module in modules for each in _read(module.scope)):
        _merge(found, fetch).readers.append(reader)
    return [tail for tail in found.values() if tail.is_fixable]


@per_scope
def _tails(module_scope: Scope) -> list[Tail]:
    module = module_scope.module
    text = module.source.text
    classes = [each for each in module.scope.walk_with(*FETCHES) if is_dataset(each)]
    is_used_elsewhere = classes or ("def " in text and _converts(text.lower()))
    found: dict[ast.AST, Tail] = {}
    for each in [module, *(_with_loaders(module) if is_used_elsewhere else ())]:
        for fetch, reader in _read(each.scope):
            _merge(found, fetch).readers.append(reader)
    reached = {step.scope for tail in found.values() for run in tail.runs for step in run.steps}
    for cls in classes:
        for fetch in _unread(cls) if not any(each in found for each in cls.children) else ():
            if fetch.scope not in reached:
                _merge(found, fetch)
    return [tail for tail in found.values() if tail.runs]


def _converts(text: str) -> bool:
    return any(pattern.search(text) for pattern in _CONVERSIONS)


def _merge(found: dict[ast.AST, Tail], fetch: Fetch) -> Tail:
    tail = found.setdefault(fetch.node, Tail(fetch.name, fetch.node, fetch.scope))
    tail.runs += [run for run in fetch.runs if run not in tail.runs]
    return tail


def _with_loaders(module: Module) -> list[Module]:
    """The other files that may make a loader for this one: first those that name it."""
    paths = module.mentioning("DataLoader") - {module.path}
    naming = module.mentioning(module.path.stem) if paths else frozenset()
    own = module.path.parts

    def distance(path: Path) -> tuple[bool, int, tuple[str, ...]]:
        shared = sum(a == b for a, b in zip(own, path.parts, strict=False))
        return path not in naming, -shared, path.parts

    nearest = sorted(filter(module.may_be_imported_by, paths), key=distance)
    return [found for path in nearest[:MAX_CALLING_FILES] if (found := module.open(path))]


@per_scope
def _read(module_scope: Scope) -> list[tuple[Fetch, Reader]]:
    module, found = module_scope.module, []
    for scope in module.scopes if "DataLoader" in module.source.text else ():
        named = (
            call for call in scope.nodes(ast.Call) if trees.last_name(call.func) == "DataLoader"
        )
        for call in sorted({*loader_calls(scope), *named}, key=trees.start):
            for loader in loaders(call, scope, Evaluator(call_sites)):
                for fetch in fetches(loader.values("dataset"), loader.evaluator, loader.frame):
                    found.append((fetch, _reader(loader, fetch)))
    return found


def _reader(loader: Loader, fetch: Fetch) -> Reader:
    call, scope = loader.call, loader.frame.scope
    refusal = ""
    if not marks.is_wrapped(call, scope) and names.dotted(call.func, scope) not in _TORCHS:
        refusal = "its loader is not made by a plain call of torch's `DataLoader`"
    elif loader.values("batch_size") == (Constant(None),) and not loader.given("batch_sampler"):
        refusal = "its loader makes no batches"
    is_default = all(each == Constant(None) for each in loader.values("collate_fn"))
    clear = (run for run in fetch.runs if is_default and run.obstacle is None)
    return Reader(call, scope, refusal, frozenset(keys for run in clear for keys in run.exits))


def _unread(cls: Scope) -> Iterator[Fetch]:
    evaluator = Evaluator()
    made = [v for call, at in makings(cls) for v in evaluator.values(call, evaluator.frame(at))]
    yield from fetches(
        tuple(made) or (Instance(cls),), evaluator, evaluator.frame(cls.module.scope)
    )
