"""Moves many arrays of any shapes in one copy for each element type."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from ._array import Array
from ._call import map_arrays

if TYPE_CHECKING:
    import torch


def arrays_in(value: Any) -> list[Array]:
    found: list[Array] = []
    map_arrays(found.append, value)
    return found


def stack(arrays: list[Array], device: torch.device) -> torch.Tensor:
    import torch

    return torch.stack([array.on(device) for array in arrays])


def _by_dtype(arrays: list[Array]) -> Iterator[list[Array]]:
    for dtype in {array.dtype for array in arrays}:
        yield [array for array in arrays if array.dtype == dtype]


def _spans(arrays: list[Array]) -> Iterator[tuple[Array, slice]]:
    start = 0
    for array in arrays:
        yield array, slice(start, start + array.size)
        start += array.size


def upload_together(arrays: list[Array]) -> None:
    """Arrange that the first read of one of the host arrays uploads them all."""
    import numpy as np

    def part(
        packed: Array, span: slice, shape: tuple[int, ...], device: torch.device
    ) -> torch.Tensor:
        return packed.on(device)[span].reshape(shape)

    for group in _by_dtype([array for array in arrays if array.host is not None]):
        packed = Array.on_host(np.empty(sum(array.size for array in group), group[0].dtype))
        assert packed.host is not None
        for array, span in _spans(group):
            packed.host[span].reshape(array.shape)[...] = array.host
            array.load = partial(part, packed, span, array.shape)


def download_together(results: Any) -> Any:
    """`results` with a host object in place of each `Array`."""
    import torch

    if all(array.device.type == "cpu" for array in arrays_in(results)):
        return map_arrays(Array.to_host, results)  # Packing would only add two copies.
    hosts = {}
    for group in _by_dtype(arrays_in(results)):
        flat = torch.cat([array.tensor.reshape(-1) for array in group])
        packed = Array(flat, group[0].dtype).download()
        for array, span in _spans(group):
            host = array.blank()
            host[...] = packed[span].reshape(array.shape)
            hosts[array] = array.wrap(host)
    return map_arrays(hosts.__getitem__, results)
