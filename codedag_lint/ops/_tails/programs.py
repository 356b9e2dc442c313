"""The steps taken from an image, with what they make of its probe. Samples share them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from . import probes
from .probes import Layout, Probe, Traits
from .steps import Step

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Random parameters give each sample a program of its own, so all are forgotten now and then.
_MOST_REMEMBERED = 1024

_remembered: dict[Hashable, Program | None] = {}


class Outcome(NamedTuple):
    """One value of a program, as a lookup."""

    tables: NDArray[Any]
    layout: Layout


class Program:
    """It never changes. Value 0 is the source, and each step adds a value."""

    def __init__(
        self, traits: Traits, entries: tuple[tuple[int, Step], ...], seen: tuple[Probe, ...]
    ) -> None:
        self.traits = traits
        #: Each step, with the number of the value that it takes.
        self.entries = entries
        self.probes = seen
        #: Whether every value is a view of the source.
        self.is_view = all(_shares_memory(each.levels, seen[0].levels) for each in seen[1:])
        self._outcomes: dict[int, Outcome] = {}

    def after(self, number: int, step: Step) -> Program | None:
        """None if the step cannot be left to the batch."""
        identity = step.identity()
        if identity is None:
            return None
        key = self, number, identity
        known = _remembered.get(key, self)
        return _remember(key, self._extended(number, step)) if known is self else known

    def _extended(self, number: int, step: Step) -> Program | None:
        if not step.is_supported or (step.may_write and self.is_view):
            return None
        entries = (*self.entries, (number, step.frozen()))
        # Other programs hold the same probes, so a step that writes gets new ones.
        seen = [probes.probe_of(self.traits)] if step.may_write else list(self.probes)
        try:
            for taken, each in entries[len(seen) - 1 :]:
                seen.append(seen[taken].after(each))
        except Exception:
            return None  # If the image fails too, it does so at once, on the user's line.
        return Program(self.traits, entries, tuple(seen))

    def run(self, source: NDArray[Any]) -> list[Any]:
        """Every value, by the user's own steps."""
        values = [source]
        for taken, step in self.entries:
            values.append(step.run(values[taken]))
        return values

    def outcome(self, number: int) -> Outcome:
        if number not in self._outcomes:
            probe = self.probes[number]
            layout = probes.layout_of(probe.positions)
            self._outcomes[number] = Outcome(probe.tables(layout), layout)
        return self._outcomes[number]


def empty_program(traits: Traits) -> Program:
    key = traits, torch.get_default_dtype()
    program = _remembered.get(key)
    if program is None:
        program = Program(traits, (), (probes.probe_of(traits),))
        _remember(key, program)
    return program


def _remember(key: Hashable, program: Program | None) -> Program | None:
    if len(_remembered) >= _MOST_REMEMBERED:
        _remembered.clear()
    _remembered[key] = program
    return program


def _shares_memory(value: Any, source: NDArray[Any]) -> bool:
    is_array = isinstance(value, np.ndarray | torch.Tensor)
    return is_array and np.may_share_memory(probes.as_array(value), source)
