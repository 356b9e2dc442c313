"""Decides the class of an API: from the table, its source, its name, and last by default."""

import re
from difflib import get_close_matches

from codedag_lint.analysis import names
from codedag_lint.analysis.distributed.effects import Reader
from codedag_lint.analysis.distributed.sites import unwrapped
from codedag_lint.analysis.distributed.torch_source import TorchSource
from codedag_lint.analysis.distributed.uses import full_name
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.distributed import (
    ROOT,
    Answer,
    Basis,
    Kind,
    apis,
    by_name,
    by_table,
    ending_with,
    lookup,
)
from codedag_lint.catalog.other_libraries import by_mirror, in_torch

#: What programs usually call these classes and modules.
_NICKNAMES = {
    "DDP": "torch.nn.parallel.DistributedDataParallel",
    "FSDP": f"{ROOT}.fsdp.FullyShardedDataParallel",
    "c10d": f"{ROOT}.distributed_c10d",
    "dcp": f"{ROOT}.checkpoint",
    "dist": ROOT,
    "dist_autograd": f"{ROOT}.autograd",
    "dist_nn": f"{ROOT}.nn.functional",
    "distributed": ROOT,
    "funcol": f"{ROOT}._functional_collectives",
}
#: Where a short name is looked for if torch.distributed itself lacks it.
_SUBMODULES = (
    "distributed_c10d", "fsdp", "tensor", "tensor.parallel", "checkpoint", "checkpoint.state_dict",
    "optim", "pipelining", "rpc", "algorithms.ddp_comm_hooks.default_hooks",
)  # fmt: skip


def expanded(typed: str) -> str:
    """The full name for a short form such as `all_reduce` or `dist.all_reduce()`."""
    name = typed.removesuffix("()")
    first, dot, rest = name.partition(".")
    if first in _NICKNAMES:
        return _NICKNAMES[first] + dot + rest
    return name if first == "torch" else f"{ROOT}.{name}"


def nearest_api(name: str) -> str:
    """The row that a mistyped name most likely means, or an empty string."""
    short = {api.removeprefix(f"{ROOT}.").lower(): api for api in apis()}
    matches = get_close_matches(name.removeprefix(f"{ROOT}.").lower()[:200], short, 1, 0.8)
    return short[matches[0]] if matches else ""


class Classifier:
    """Without `torch`, it has the table and names alone."""

    def __init__(self, torch: TorchSource | None) -> None:
        self.torch = torch
        self._reader = Reader()
        self._answers: dict[str, Answer] = {}

    def full_name(self, typed: str) -> str:
        """What a user means by a name. That of another library stays as it is."""
        short, name = typed.removesuffix("()"), expanded(typed)
        if name != f"{ROOT}.{short}" or self.exists(name):
            return name
        if len(rows := ending_with(short)) == 1:
            return rows[0]
        below = (f"{ROOT}.{module}.{short}" for module in _SUBMODULES)
        if found := next(filter(self._definitions, below), None):
            return found
        owner = short.partition(".")[0]
        return name if owner == short or self.exists(f"{ROOT}.{owner}") else short

    def classify(self, name: str) -> Answer:
        """The answer for a full dotted name."""
        if name not in self._answers:
            listed = by_table(name) or by_mirror(name)
            self._answers[name] = listed or self._by_source(name) or by_name(name)
        return self._answers[name]

    def exists(self, name: str) -> bool:
        """Whether the table or torch's source has the name."""
        return bool(lookup(name) or self._find(name) or (self.torch and self.torch.declares(name)))

    def is_function(self, name: str) -> bool:
        if api := lookup(in_torch(name)):
            return api.form in ("function", "method")
        return any(each.is_function for each in self._definitions(name))

    def _definitions(self, name: str) -> list[Scope]:
        return [each for each in map(unwrapped, self._find(name)) if isinstance(each, Scope)]

    def _find(self, name: str) -> names.Symbols:
        if self.torch is None:
            return ()
        # What an autograd function's `apply` runs is its `forward`.
        return self.torch.find(name) or self.torch.find(re.sub(r"\.apply$", ".forward", name))

    def _by_source(self, name: str) -> Answer | None:
        definitions = self._definitions(name)
        for definition in definitions:
            if listed := by_table(full_name(definition)):
                return listed
        if definitions:
            return self._reader.read(name, definitions)
        # The table lists every member of its C++ classes that communicates.
        owner = lookup(name.rpartition(".")[0])
        if owner and self.exists(name) and not by_name(name).communicates:
            return Answer(name, Kind.CONTROL, Basis.TABLE, (owner.name,))
        return None
