"""Reports the orders that samplers give, and which of them the script trains on."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch.utils.data import (
    DistributedSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    get_worker_info,
)

from codedag_lint.simulator.cluster import events
from codedag_lint.simulator.cluster.events import Event, Pass, Replica, Shard
from codedag_lint.simulator.cluster.patching import Function, wrap
from codedag_lint.simulator.cluster.replicas import checksums
from codedag_lint.simulator.internals import disguise
from codedag_lint.simulator.messages import Site
from codedag_lint.simulator.sites import here

_HEAD = 32
#: How many passes of each kind are reported for the samplers of one line.
_MAX_PASSES = 8
#: Fewer may be a warm-up on a batch that was peeked at.
_MIN_STEPS = 2


@dataclass
class _Known:
    site: Site
    latest: "_Order | None" = None


class _Order:
    """Gives a sampler's indices as they are, and keeps the first of them."""

    def __init__(self, watcher: "Samplers", indices: Iterable[Any], about: Pass) -> None:
        self._watcher = watcher
        self._indices = iter(indices)
        self.about = about
        self.head: list[int] = []
        self.steps = 0
        self.told: set[str] = set()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            index = next(self._indices)
        except StopIteration:
            if torch.is_grad_enabled():
                self._watcher.tell(self, events.COMPLETED)
            raise
        self._watcher.serve(self)
        if len(self.head) < _HEAD and isinstance(index, int):
            self.head.append(index)
        return index

    def __reduce__(self) -> Any:
        """A checkpoint holds the sampler's own iterator."""
        return iter, (self._indices,)


def _size(sampler: Any) -> int:
    data = getattr(sampler, "dataset", getattr(sampler, "data_source", sampler))
    try:
        return len(data)
    except (TypeError, NotImplementedError):
        return 0


def _shard(sampler: Any, indices: list[int]) -> Shard:
    held = sum(1 << index for index in {index for index in indices if index < events.WINDOW})
    rank, replicas = int(sampler.rank), int(sampler.num_replicas)
    return Shard(rank, replicas, int(sampler.seed), int(sampler.epoch), held)


def _checksum(tree: object) -> int:
    sums = checksums(leaf for leaf in disguise.leaves(tree) if isinstance(leaf, torch.Tensor))
    return hash(sums) if any(sums) else 0


class Samplers:
    def __init__(self, report: Callable[[Event], None], stage: Callable[[], int]) -> None:
        self._report = report
        self._stage = stage
        self._known: dict[int, _Known] = {}
        self._told = Counter[tuple[object, ...]]()
        #: The passes that have given a batch since the last backward.
        self._serving: weakref.WeakSet[_Order] = weakref.WeakSet()
        #: By a loader's iterator: the passes whose sampler says nothing, or that have none.
        self._streams: weakref.WeakKeyDictionary[object, _Order] = weakref.WeakKeyDictionary()

    def install(self) -> None:
        for kind in (DistributedSampler, RandomSampler, SequentialSampler):
            self._watch(kind)

        base: Any = Sampler

        def subclassed(kind: Any, /, **options: Any) -> None:
            super(base, kind).__init_subclass__(**options)
            if hasattr(kind, "set_epoch") and "__iter__" in vars(kind):
                self._watch(kind)

        base.__init_subclass__ = classmethod(subclassed)

        @wrap(disguise.loader_iterator(), "__next__")
        def next_batch(original: Function, iterator: Any) -> Any:
            """Workers draw indices ahead, so the latest index says nothing of this batch."""
            try:
                batch = original(iterator)
            except StopIteration:
                if order := self._order_of(iterator) or self._streams.pop(iterator, None):
                    self._serving.discard(order)
                    if order.steps:
                        self.tell(order, events.TRAINED)
                raise
            if order := self._order_of(iterator) or self._stream(iterator, batch):
                self.serve(order)
                if not order.about.batch:
                    order.about = order.about._replace(batch=_checksum(batch))
            return batch

    def _order_of(self, iterator: object) -> _Order | None:
        sampler = disguise.sampler_of(iterator)
        known = self._known.get(id(getattr(sampler, "sampler", sampler)))
        return known.latest if known else None

    def _stream(self, iterator: object, batch: object) -> _Order | None:
        """As of an `IterableDataset`: the checksums of its batches stand for indices."""
        # A pass that is being served belongs to a sampler which this loader's own has wrapped.
        if iterator not in self._streams and not self._serving:
            about = Pass(here(), 0, "", False, (), None, self._stage(), here())
            self._streams[iterator] = _Order(self, (), about)
        order = self._streams.get(iterator)
        if order and len(order.head) < _MIN_STEPS:
            order.head.append(_checksum(batch))
        return order

    def _watch(self, kind: type) -> None:
        if "__init__" in vars(kind):

            @wrap(kind, "__init__")
            def make(original: Function, sampler: Any, *values: Any, **options: Any) -> None:
                self._know(sampler)
                original(sampler, *values, **options)

        @wrap(kind, "__iter__")
        def iterate(original: Function, sampler: Any) -> Any:
            indices = original(sampler)
            # A subclass that calls this one may change the order, and is watched by itself.
            if type(sampler).__iter__ is not iterate or get_worker_info():
                return indices
            if type(indices).__module__ != "builtins":  # It may have methods, as for its state.
                return indices
            return self._begin(sampler, indices, kind)

    def _know(self, sampler: object) -> _Known:
        if id(sampler) not in self._known:
            with suppress(TypeError):
                weakref.finalize(sampler, self._known.pop, id(sampler), None)
            self._known[id(sampler)] = _Known(here())
        return self._known[id(sampler)]

    def _begin(self, sampler: Any, indices: Iterator[Any], kind: type) -> _Order:
        known, shard = self._know(sampler), None
        if kind is DistributedSampler:
            listed = list(indices)
            indices, shard = iter(listed), _shard(sampler, listed)
        shuffles = kind is RandomSampler or bool(getattr(sampler, "shuffle", False))
        about = Pass(known.site, _size(sampler), "", shuffles, (), shard, self._stage(), here())
        known.latest = order = _Order(self, indices, about)
        if shard:
            self.tell(order, events.BEGUN)
        return order

    def serve(self, order: _Order) -> None:
        if torch.is_grad_enabled():
            self._serving.add(order)

    def tell(self, order: _Order, progress: str) -> None:
        if progress not in order.told:
            order.told.add(progress)
            key = (order.about.site.lines, order.about.size, progress)
            self._told[key] += 1
            if self._told[key] <= _MAX_PASSES:
                self._report(order.about._replace(progress=progress, head=tuple(order.head)))

    def feed(self, replica: Replica, inputs: object) -> None:
        for order in list(self._serving):
            if order.about.replica is None:
                order.about = order.about._replace(replica=replica, inputs=_checksum(inputs))

    def backward(self) -> None:
        for order in list(self._serving):
            order.steps += 1
            if order.steps == _MIN_STEPS:
                self.tell(order, events.TRAINED)
        self._serving.clear()
