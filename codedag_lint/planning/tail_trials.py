"""Times the batch runtime on random images that have the shape of the traced ones.

Its work does not depend on what the steps of a tail are, since it turns them all into one table.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from codedag_lint.ops import _selfcheck, tail
from codedag_lint.planning.replays import BASE_STEPS, Column, ColumnReplay
from codedag_lint.planning.variants import Bench

_ROUNDS = 5
_MAX_BATCH_BYTES = 64 << 20
_MORE_STEPS = 8


class _Given(Dataset[Any]):
    def __init__(self, sample: Any) -> None:
        self._sample = sample

    def __getitem__(self, index: int) -> Any:
        return self._sample


class _Deferring(Dataset[Any]):
    """`extra` names the step, if any, that it takes beyond the least tail."""

    def __init__(self, image: Any, column: Column, extra: str) -> None:
        self._image, self._column, self._extra = image, column, extra
        self._random = np.random.default_rng(0)

    def __getitem__(self, index: int) -> Any:
        image = tail.defer(self._image)
        if self._extra == "turn":
            image = image[:, ::-1]
        image = image.astype(self._column.dtype) / 255
        if self._extra == "table":  # A new number makes a new table, as a lookup's own does.
            image = image * self._random.random()
        for _ in range(_MORE_STEPS if self._extra == "step" else 0):
            image = image - 1
        order = (0, 1, 2) if self._column.interleaved else (2, 0, 1)
        return tail.step(torch.from_numpy)(image.transpose(order))


def _transforms(image: Any) -> dict[str, Callable[[], Any]]:
    """torchvision's two costly steps, which the trace sees only as part of a `Compose`."""
    with suppress(Exception):  # Without torchvision, no tail has them.
        from torchvision.transforms import functional  # type: ignore[import-untyped]

        halves, tensor = [0.5] * image.shape[2], functional.to_tensor(image)
        return {
            "convert": partial(functional.to_tensor, image),
            "normalise": partial(functional.normalize, tensor, halves, halves),
        }
    return {}


def measure(column: Column, bench: Bench, with_transforms: bool) -> ColumnReplay:
    bench.use_threads(column.in_workers)
    _selfcheck.enabled = False
    shape = column.rows, column.columns, column.channels
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    wide = torch.from_numpy(image.astype(column.dtype))
    count = max(min(column.batch_size, _MAX_BATCH_BYTES // wide.nbytes), 1)
    batches = [list(range(count))] * (_ROUNDS + 1)

    def reading(kind: Any, dataset: Dataset[Any]) -> Callable[[], Any]:
        return partial(next, iter(kind(dataset, batch_sampler=batches)))

    works = {
        "collate": reading(DataLoader, _Given(wide)),
        "pack": reading(DataLoader, _Given(image)),
    }
    for name in ("finish", "step", "turn", "table"):
        works[name] = reading(tail.DataLoader, _Deferring(image, column, name))
    singles = _transforms(image) if with_transforms else {}
    rounds = [
        {name: bench.timed(work)[0] / count for name, work in works.items()}
        | {name: bench.timed(work)[0] for name, work in singles.items()}
        for _ in batches
    ][1:]
    times = {name: median(each[name] for each in rounds) for name in rounds[0]}
    for name in ("step", "turn", "table"):
        times[name] = max(median(each[name] - each["finish"] for each in rounds), 0.0)
    times["step"] /= _MORE_STEPS
    times["pack"] += times["step"] * BASE_STEPS
    return ColumnReplay(**times)
