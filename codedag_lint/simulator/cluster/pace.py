"""Counts what a rank skips. The hang that follows may lie beyond `--max-steps`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch

from codedag_lint.simulator.cluster import counters
from codedag_lint.simulator.cluster.events import Counted, Paced
from codedag_lint.simulator.internals import disguise
from codedag_lint.simulator.messages import Site
from codedag_lint.simulator.sites import here


class Pace:
    def __init__(self) -> None:
        #: By a loop and the length of its loader.
        self._batches = Counter[tuple[Site, int]]()
        self._loop: tuple[Site, int] | None = None
        self._training: set[tuple[Site, int]] = set()
        #: The forward passes that a backward pass has reached, and those that were made again.
        self._used: dict[Site, set[int]] = {}
        self._repeated: dict[Site, set[int]] = {}
        self._forwards = 0
        self._latest: Site | None = None
        #: The counters of the loops around the first backward pass.
        self._first: dict[counters.Place, counters.Reading] | None = None

    def draw(self, iterator: Any) -> None:
        with suppress(TypeError, NotImplementedError):  # A stream may have no end.
            self._loop = here(), len(iterator)
            self._batches[self._loop] += 1

    def forward(self, output: object) -> None:
        """For a pass of DDP that synchronises."""
        tensors = [each for each in disguise.leaves(output) if isinstance(each, torch.Tensor)]
        site, number = here(), self._forwards + 1
        if roots := [each for each in tensors if each.grad_fn]:
            if site == self._latest:
                self._repeated.setdefault(site, set()).add(self._forwards)
            self._latest, self._forwards = site, number
            used = self._used.setdefault(site, set())
            for root in roots:
                root.register_hook(lambda _gradient: used.add(number))  # type: ignore[no-untyped-call]

    def backward(self) -> None:
        self._latest = None
        if self._first is None:
            self._first = counters.read()
        if self._loop:
            self._training.add(self._loop)

    def _counted(self, steps: int) -> Iterator[Counted]:
        """A counter of steps has grown with them, unlike one of epochs."""
        left = [
            length - self._batches[site, length] % (length or 1) for site, length in self._training
        ]
        sites = [here(), *(site for site, _ in self._training)]
        is_endless = not left or any(counters.is_in_endless_loop(each.lines) for each in sites)
        for place, (value, limit, is_sole) in counters.read().items():
            first = (self._first or {}).get(place)
            ends = is_sole or is_endless or (limit is not None and limit - value <= min(left))
            if first and value - first.value >= max(steps - 1, 1) and ends:
                yield Counted(place, value)

    def events(self, steps: int) -> Iterator[Paced | Counted]:
        yield from self._counted(steps)
        for (site, length), count in self._batches.items():
            if (site, length) in self._training:
                yield Paced(site, count, length)
        for site, used in self._used.items():
            if used:
                yield Paced(site, len(self._repeated.get(site, set()) - used), None)
