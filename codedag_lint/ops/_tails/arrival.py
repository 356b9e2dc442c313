"""The main process's part: choosing the device, and finishing a batch on it."""

from __future__ import annotations

from typing import Any

import torch

from .. import _devices, _reasons, _stats
from .._attempt import guarded
from .._reasons import Declined, require
from . import samples
from .columns import Packed
from .finishing import HOST, SOURCE, Route, Unfinished, same, warn
from .samples import Path

#: Under `auto`, a smaller image costs less to finish at once than to defer.
_SMALLEST = 1 << 15


def route_for(setting: str, staying: tuple[Path, ...]) -> Route:
    """`auto` uses an accelerator only for what stays there: a download would undo the gain."""
    is_automatic = setting == _devices.AUTO
    on_host = Route(_SMALLEST if is_automatic else 1)
    if (is_automatic and not staying) or _devices.quick_refusal(setting):
        return on_host
    try:
        device = guarded(_chosen, setting)
    except Declined:
        return on_host
    return Route(1, device, staying if is_automatic else None)


def _chosen(setting: str) -> torch.device:
    if setting != _devices.AUTO:
        return _devices.resolve(setting)
    # The loop's `.to(device)` may mean the CPU or another GPU. A model on this one shows otherwise.
    backend = getattr(torch, _devices._accelerator().type, None)
    require(getattr(backend, "is_initialized", lambda: True)(), _reasons.UNCHOSEN)
    for name in ("memory_allocated", "current_allocated_memory"):
        require(not hasattr(backend, name) or getattr(backend, name)(), _reasons.UNCHOSEN)
    return _devices.resolve(setting)


class Arrival:
    def __init__(self, device: torch.device, staying: tuple[Path, ...], pins: bool) -> None:
        self._device, self._staying, self._pins = device, staying, pins
        #: Why the device is no longer used.
        self._refusal: str | None = None

    def finished(self, data: Any) -> Any:
        if type(data) is not Unfinished:
            return data
        batch = data.batch
        for path, packed in data.parts.items():
            batch = samples.placed(batch, path, self._column(packed, path in self._staying))
        _stats.count(SOURCE, self._refusal)
        return batch

    def _column(self, packed: Packed, stays: bool) -> torch.Tensor:
        result: torch.Tensor | None = None
        if self._refusal is None:
            try:
                result = guarded(self._on_device, packed, stays)
            except Declined as declined:
                self._refusal = declined.reason
                problem = f"a batch could not be finished on {self._device} ({declined.reason})"
                warn(problem, "the CPU will do that")
        result = packed.finished(HOST) if result is None else result
        return result.pin_memory() if self._pins and result.device == HOST else result

    def _on_device(self, packed: Packed, stays: bool) -> torch.Tensor:
        result = packed.finished(self._device)
        result = result if stays else result.cpu()
        for index, expected, tolerance in packed.references:
            require(same(result[index].cpu(), expected, tolerance), _reasons.MISMATCH)
        return result
