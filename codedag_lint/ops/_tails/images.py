"""A deferred image reduced to pixels, tables and a layout, and the lookup that finishes it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from . import memory, probes
from .deferred import Deferred, as_tensor
from .mixes import WARP, Mix
from .probes import Layout

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Image(NamedTuple):
    deferred: Deferred
    #: The source, with its channels first and before any mixes.
    planes: NDArray[Any]
    tables: NDArray[Any]
    layout: Layout
    #: That of the result.
    shape: tuple[int, ...]

    @classmethod
    def of(cls, deferred: Deferred) -> Image | None:
        """None if there is nothing to gain: it is real already, or a view of the user's array."""
        tape = deferred._tape
        if tape.values is not None or tape.program.is_view:
            return None
        tables, layout = tape.program.outcome(deferred._number)
        planes = probes.source_planes(tape.source)
        return cls(deferred, planes, tables, layout, tuple(deferred.shape))

    @property
    def levels(self) -> Any:
        return self.deferred._levels

    @property
    def mixes(self) -> tuple[Mix, ...]:
        return self.deferred._tape.mixes

    @property
    def tolerance(self) -> float:
        """How far a grey level's error in a warp can move the result."""
        if not any(mix.kind[0] == WARP for mix in self.mixes):
            return 0
        return float(np.abs(np.diff(self.tables.astype(np.float64))).max())

    @property
    def way(self) -> tuple[Any, ...]:
        """What tells one way through a tail from another."""
        names = (step.name for _, step in self.deferred._tape.program.entries)
        return *names, self.layout, frozenset(mix.kind for mix in self.mixes)

    def reference(self) -> Any:
        """The result by the user's own steps."""
        return self.deferred._tape.replay()[self.deferred._number]

    def write(self, result: NDArray[Any]) -> None:
        """Fills an array of the result's shape and type."""
        layout, targets = self.layout, probes.planes_of(result, self.layout)
        source = probes.source_planes(self.deferred._tape.mixed_on_host())
        planes = [layout.arranged(source[channel]) for channel in layout.channels]
        if not memory.look_up_interleaved(self.tables, planes, targets.transpose(1, 2, 0)):
            for table, plane, target in zip(self.tables, planes, targets, strict=True):
                memory.look_up(table, plane, target)

    def alone(self) -> Any:
        """The result for one sample, of the type and with the strides that its steps give."""
        probe = probes.as_array(self.levels)
        reach = sum(s * (n - 1) for s, n in zip(probe.strides, probe.shape, strict=True))
        is_dense = min(probe.strides) > 0 and reach + probe.itemsize == probe.nbytes
        if not is_dense or not probe.flags.writeable:
            return self.deferred._real()
        result = np.ndarray(self.shape, probe.dtype, strides=list(map(self._scaled, probe.strides)))
        self.write(result)
        is_tensor = isinstance(self.levels, torch.Tensor)
        return as_tensor(result, type(self.levels)) if is_tensor else result

    def _scaled(self, stride: int) -> int:
        sizes = zip((probes.ROWS, probes.COLUMNS), self.planes.shape[1:], strict=True)
        spanned = [(probed, real) for probed, real in sizes if stride % probed == 0]
        return stride // math.prod(p for p, _ in spanned) * math.prod(r for _, r in spanned)


def views_of_each_other(parts: Iterable[Deferred]) -> set[int]:
    """The identities of those that would share memory with another."""
    by_tape: defaultdict[int, dict[int, Deferred]] = defaultdict(dict)
    for part in parts:
        by_tape[id(part._tape)][id(part)] = part
    return {
        id(part)
        for kin in by_tape.values()
        for one, other in combinations(kin.values(), 2)
        if np.may_share_memory(probes.as_array(one._levels), probes.as_array(other._levels))
        for part in (one, other)
    }
