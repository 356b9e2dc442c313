"""Digests the parameters of DDP models, so that their replicas can be compared."""

import weakref
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from codedag_lint.simulator.cluster import events
from codedag_lint.simulator.cluster.events import Digest, Event, Excused, Replica, Wrapped
from codedag_lint.simulator.cluster.patching import Function, when_imported, wrap
from codedag_lint.simulator.internals import disguise
from codedag_lint.simulator.messages import Site
from codedag_lint.simulator.sites import here

T = TypeVar("T")

#: Every step up to this one is digested, and after it the powers of two.
_DENSE = 32
_MAX_TENSORS = 256
_MAX_VALUES = 256
#: How many parameters are looked at in the steps between.
_PROBES = 2
#: The parameters of the latest models are kept for a last digest.
_MAX_MODELS = 8
#: Communication hooks that give every rank the same gradient.
_FAITHFUL_HOOKS = ("default_hooks", "powerSGD_hook", "quantization_hooks")


def _spread(items: Sequence[T], most: int) -> Sequence[T]:
    return items[:: -(-len(items) // most) or 1]


def checksums(tensors: Iterable[torch.Tensor | None]) -> tuple[int, ...]:
    """Each is of a bounded sample of a tensor's values."""

    def checksum(tensor: Any) -> int:
        is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_nested
        if not is_plain or tensor.layout != torch.strided or tensor.is_meta or not tensor.numel():
            return 0
        step = (tensor.numel() // _MAX_VALUES) | 1  # Odd, so as not to follow a column.
        sample = tensor.detach().take(torch.arange(0, tensor.numel(), step, device="cpu"))
        return zlib.crc32(bytes(sample.view(torch.uint8).tolist()))

    with disguise.without_overrides():
        return tuple(map(checksum, tensors))


class _Model:
    def __init__(self, model: Any, replica: Replica, report: Callable[[Event], None]) -> None:
        named = [
            (name, parameter)
            for name, parameter in model.module.named_parameters()
            if name not in model.parameters_to_ignore
        ]
        # A frozen one may be thawed, and DDP then knows nothing of it.
        sampled = [
            *_spread([each for each in named if each[1].requires_grad], _MAX_TENSORS),
            *_spread([each for each in named if not each[1].requires_grad], _MAX_TENSORS),
        ]
        self.model = weakref.ref(model)
        self.replica = replica
        self.held = {id(parameter) for _, parameter in named}
        self.parameters = [parameter for _, parameter in sampled]
        self.was_called = False
        #: The latest backward pass, while the wrapper has not been called.
        self.bypass: Site | None = None
        #: Whether the next backward pass follows a forward pass that synchronises.
        self.will_sync = False
        self.is_averaged = False
        self._report = report
        self._alterations = 0
        self._counts = Counter[str]()
        self._probe: tuple[int, ...] | None = None
        self._is_excused = False
        report(Wrapped(replica, tuple(name for name, _ in sampled), here()))

    def excuse(self) -> None:
        if not self._is_excused:
            self._is_excused = True
            self._report(Excused(self.replica))

    def reach(self, moment: str) -> None:
        self._counts[moment] += 1
        count = self._counts[moment]
        if self._is_excused:
            return
        is_altered = count >= _DENSE and self._is_altered(moment)
        if count <= _DENSE or count.bit_count() == 1 or is_altered:
            sums = checksums(each if each.requires_grad else None for each in self.parameters)
            loads = self._counts[events.LOAD] - (moment == events.LOAD)
            self._report(Digest(self.replica, moment, count, sums, self.is_averaged, here(), loads))

    def finish(self) -> None:
        self.reach(events.END)
        if self.bypass and not self.was_called and not self._counts[events.AFTER_STEP]:
            sums = checksums(parameter.grad for parameter in self.parameters)
            self._report(Digest(self.replica, events.BYPASSED, 1, sums, False, self.bypass))

    def _is_altered(self, moment: str) -> bool:
        """An averaging between steps, as in local SGD, could fall between two digests."""
        if moment not in (events.BEFORE_STEP, events.AFTER_STEP) or self._alterations >= _DENSE:
            return False
        before, self._probe = self._probe, checksums(_spread(self.parameters, _PROBES))
        is_altered = moment == events.BEFORE_STEP and before not in (None, self._probe)
        self._alterations += is_altered
        return is_altered


class Replicas:
    def __init__(self, report: Callable[[Event], None]) -> None:
        self._report = report
        self._models: list[_Model] = []
        self.made = Counter[tuple[int, ...]]()
        #: Whether the latest forward pass was under `no_sync`.
        self.is_accumulating = False
        #: Whether a checkpoint has been read since the latest backward pass.
        self._has_read = False

    def install(self, fed: Callable[[Replica, object], None]) -> None:
        """`fed` is given the inputs of each forward pass that can train."""
        ddp = DistributedDataParallel
        self._watch_checkpoints()

        @wrap(ddp, "__init__")
        def make(original: Function, model: Any, *values: Any, **options: Any) -> None:
            original(model, *values, **options)
            ranks = tuple(dist.get_process_group_ranks(model.process_group))
            watched = _Model(model, Replica(ranks, self.made[ranks]), self._report)
            self.made[ranks] += 1
            self._models = [*self._models, watched][-_MAX_MODELS:]

        @wrap(ddp, "forward")
        def forward(original: Function, model: Any, *values: Any, **options: Any) -> Any:
            for watched in self._of(model) if torch.is_grad_enabled() else ():
                fed(watched.replica, (values, options))
                watched.will_sync = model.require_backward_grad_sync
                watched.is_averaged, watched.was_called = False, True
                self.is_accumulating = not watched.will_sync
            return original(model, *values, **options)

        @wrap(ddp, "join_hook")
        def join(original: Function, model: Any, **options: Any) -> Any:
            for watched in self._of(model):
                watched.excuse()
            return original(model, **options)

        @wrap(ddp, "register_comm_hook")
        def communicate(original: Function, model: Any, state: Any, hook: Any) -> Any:
            if not getattr(hook, "__module__", "").endswith(_FAITHFUL_HOOKS):
                for watched in self._of(model):
                    watched.excuse()
            return original(model, state, hook)

    def _watch_checkpoints(self) -> None:
        """A state that comes from no file may be the average of the replicas."""

        def read(original: Function, *values: Any, **options: Any) -> Any:
            self._has_read = True
            return original(*values, **options)

        def read_in_place(original: Function, *values: Any, **options: Any) -> Any:
            for watched in self._models:
                watched.reach(events.LOAD)
            return original(*values, **options)

        wrap(torch, "load")(read)
        when_imported("safetensors.torch", lambda module: wrap(module, "load_file")(read))
        when_imported("torch.distributed.checkpoint", lambda it: wrap(it, "load")(read_in_place))

        @wrap(torch.nn.Module, "load_state_dict")
        def load(original: Function, module: Any, /, *values: Any, **options: Any) -> Any:
            for watched in self._models if self._has_read else ():
                if not watched.held.isdisjoint(map(id, module.parameters())):
                    watched.reach(events.LOAD)
            return original(module, *values, **options)

    def _of(self, model: object) -> list[_Model]:
        return [watched for watched in self._models if watched.model() is model]

    def backward(self) -> None:
        self._has_read = False
        for watched in self._models:
            if not watched.was_called:
                watched.bypass = here()
            elif watched.will_sync:
                watched.will_sync, watched.is_averaged = False, True
                watched.reach(events.BACKWARD)

    def step(self, optimizer: Any, moment: str) -> None:
        for watched in self._models:
            groups = optimizer.param_groups
            if any(id(each) in watched.held for group in groups for each in group["params"]):
                watched.reach(moment)
                watched.is_averaged &= moment != events.AFTER_STEP

    def finish(self) -> None:
        while self._models:
            self._models.pop().finish()
