"""Turns samples with deferred images into the batch that the original loader would give."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import default_collate
from torch.utils.data._utils import collate as torch_collate
from torch.utils.data._utils.pin_memory import pin_memory

from .. import _reasons, _selfcheck, _stats
from . import columns, probes, samples
from .columns import Packed
from .deferred import Deferred
from .images import Image, views_of_each_other
from .memory import Pool
from .samples import Path

#: The key under which batches are counted.
SOURCE = "tail.DataLoader"
HOST = torch.device("cpu")
_REST = 16


class Route(NamedTuple):
    """Where a loader's tails run."""

    #: The fewest elements of an image that are worth deferring.
    smallest: int
    #: None stands for the host's own lookup.
    device: torch.device | None = None
    #: The parts of a batch that go to the device. None stands for all of them.
    sent: tuple[Path, ...] | None = None

    @property
    def is_accelerated(self) -> bool:
        return self.device is not None and self.device.type != "cpu"


@dataclass
class Unfinished:
    """A batch on its way to the main process. Not a container, so that nothing looks into it."""

    batch: Any
    parts: dict[Path, Packed]

    def pin_memory(self) -> Unfinished:
        parts = {path: packed.pin_memory() for path, packed in self.parts.items()}
        return Unfinished(pin_memory(self.batch), parts)  # type: ignore[no-untyped-call]


def same(actual: Any, expected: Any, tolerance: float = 0) -> bool:
    if type(actual) is not type(expected):
        return False
    ours, theirs = probes.as_array(actual), probes.as_array(expected)
    if _layout(ours) != _layout(theirs):
        return False
    if tolerance:
        return bool(np.abs(ours.astype(np.float64) - theirs).max() <= tolerance)
    bits = f"u{ours.itemsize}"
    return np.array_equal(ours.view(bits), theirs.view(bits))


def _layout(array: Any) -> tuple[Any, ...]:
    strides = (stride for stride, n in zip(array.strides, array.shape, strict=True) if n > 1)
    return array.dtype, array.shape, *strides


def warn(problem: str, consequence: str) -> None:
    warnings.warn(
        f"codedag: {problem}, so {consequence} from now on. CODEDAG_DEVICE=off defers nothing.",
        RuntimeWarning,
        stacklevel=2,
    )


class _Mismatch(Exception):
    pass


class Finisher:
    """The `collate_fn` of one iterator, of which each worker has a copy."""

    def __init__(self, collate: Callable[[Any], Any], route: Route) -> None:
        self._collate = collate
        self.route = route
        #: After a mismatch or a failure, nothing is deferred any more.
        self.has_failed = False
        self.intact: dict[int, tuple[Any, bool]] = {}
        self._pool = Pool()
        self._batches = self._idle_batches = 0
        self._checked: set[tuple[Any, ...]] = set()

    @property
    def is_resting(self) -> bool:
        """Where nothing is deferred, as with small images, only a batch now and then tries."""
        return self.has_failed or (self._idle_batches > 1 and self._idle_batches % _REST != 0)

    def __call__(self, fetched: list[Any]) -> Any:
        found: defaultdict[Path, list[Deferred]] = defaultdict(list)

        def note(part: Deferred, path: Path) -> Deferred:
            found[path].append(part)
            return part

        for sample in fetched:
            samples.replaced(sample, note)
        self.intact.clear()
        self._idle_batches = 0 if found else self._idle_batches + 1
        if not found:
            _stats.count(SOURCE, _reasons.MISMATCH if self.has_failed else _reasons.NOT_DEFERRED)
            return self._collate(fetched)
        self._batches += 1
        try:
            whole, single = self._finished(found, len(fetched))
        except Exception as error:
            whole, single = {}, {}
            self._give_up(error)

        def change(part: Deferred, path: Path) -> Any:
            return 0 if path in whole else single[id(part)] if id(part) in single else part._real()

        batch = self._collate([samples.replaced(sample, change) for sample in fetched])
        packed = {path: part for path, part in whole.items() if type(part) is Packed}
        for path in whole.keys() - packed.keys():
            batch = samples.placed(batch, path, whole[path])
        if packed:
            return Unfinished(batch, packed)
        if not self.has_failed:
            ran_kernel = whole and self.route.device is not None and not self.route.is_accelerated
            _stats.count(SOURCE, None if ran_kernel else _reasons.ON_HOST)
        return batch

    def _give_up(self, error: Exception) -> None:
        is_mismatch = isinstance(error, _Mismatch)
        self.has_failed = True
        _stats.count(SOURCE, _reasons.MISMATCH if is_mismatch else _reasons.DEVICE_ERROR)
        problem = "disagrees with the dataset's own code" if is_mismatch else f"failed ({error})"
        warn(f"a batched tail {problem}", "that code will run for each sample")

    def _finished(
        self, found: dict[Path, list[Deferred]], count: int
    ) -> tuple[dict[Path, Any], dict[int, Any]]:
        """Whole columns by their paths, and other images by their identity."""
        whole: dict[Path, Any] = {}
        single: dict[int, Any] = {}
        aliased = views_of_each_other(part for parts in found.values() for part in parts)
        for path, parts in found.items():
            images = [image for part in parts if (image := Image.of(part))]
            is_column = len(images) == count and samples.FIELD not in path
            if is_column and self._collates_by_default() and columns.can_stack(images):
                whole[path] = self._column(images, path)
                continue
            # A `collate_fn` may write to one, and the other must then change too.
            images = [image for image in images if id(image.deferred) not in aliased]
            results = [image.alone() for image in images]
            for index in self._to_check(images):
                _require_same(results[index], images[index].reference())
            single |= {id(i.deferred): r for i, r in zip(images, results, strict=True)}
        return whole, single

    def _collates_by_default(self) -> bool:
        """A function that a program has registered with torch is given real values too."""
        registered = torch_collate.default_collate_fn_map.values()
        is_own = all(getattr(f, "__module__", "") == torch_collate.__name__ for f in registered)
        return self._collate is default_collate and is_own

    def _to_check(self, images: list[Image]) -> set[int]:
        """The last sample of batches 1, 2, 4..., and the first that takes each way of the tail."""
        is_due = _selfcheck.enabled and self._batches & (self._batches - 1) == 0
        chosen = {len(images) - 1} if images and is_due else set()
        for index, image in enumerate(images if _selfcheck.enabled else ()):
            if (way := image.way) not in self._checked:
                self._checked.add(way)
                chosen.add(index)
        return chosen

    def _column(self, images: list[Image], path: Path) -> Any:
        device, sent = self.route.device, self.route.sent
        references = tuple(
            (index, default_collate([images[index].reference()])[0], images[index].tolerance)
            for index in self._to_check(images)
        )
        if device is None or not (sent is None or path in sent) or not columns.can_pack(images):
            result = columns.stacked(images, self._pool)
        elif not self.route.is_accelerated:
            result = Packed.of(images).finished(device)
        else:
            # If the device fails, the main process relies on the same code on the CPU.
            for index, expected, tolerance in references:
                _require_same(Packed.of([images[index]]).finished(HOST)[0], expected, tolerance)
            return replace(Packed.of(images), references=references)
        for index, expected, tolerance in references:
            _require_same(result[index], expected, tolerance)
        return result


def _require_same(actual: Any, expected: Any, tolerance: float = 0) -> None:
    if not same(actual, expected, tolerance):
        raise _Mismatch
