"""The DataLoader that lets its dataset defer, and finishes each batch."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any, TypeVar

from torch.utils import data
from torch.utils.data.dataloader import (
    _MultiProcessingDataLoaderIter,
    _SingleProcessDataLoaderIter,
)

from .. import _devices
from . import permits
from .arrival import Arrival, route_for
from .finishing import Finisher
from .reading import Reader, start_worker
from .samples import paths

_Sample = TypeVar("_Sample")


class _Finishing:
    _arrival: Arrival | None = None

    def _next_data(self) -> Any:
        batch = super()._next_data()  # type: ignore[misc]
        return self._arrival.finished(batch) if self._arrival else batch


class _SingleProcessIter(_Finishing, _SingleProcessDataLoaderIter):
    pass


class _MultiProcessingIter(_Finishing, _MultiProcessingDataLoaderIter):
    pass


class DataLoader(data.DataLoader[_Sample]):
    """Takes torch's arguments, and has the attributes that torch's loader would.

    `to_device` lists the parts of a batch that the loop sends straight to its device, and that may
    therefore arrive there: each a key or an index, or a tuple of them. `device` is as for any
    function of `ops`.
    """

    def __init__(
        self,
        dataset: data.Dataset[_Sample],
        *args: Any,
        to_device: Iterable[Any] = (),
        device: object = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dataset, *args, **kwargs)
        if isinstance(to_device, str) or not isinstance(to_device, Iterable):
            raise TypeError(f"`to_device` takes a list of keys, such as [{to_device!r}]")
        self._staying = paths(to_device)
        self._ops_device = device

    def _get_iterator(self) -> Any:
        setting = _devices.setting(self._ops_device)
        is_pipe = isinstance(self.dataset, data.IterDataPipe | data.MapDataPipe)
        if setting == "off" or is_pipe or self.batch_sampler is None:
            return super()._get_iterator()
        choose = partial(permits.observer.route, route_for) if permits.observer else route_for
        route = choose(setting, self._staying)
        finisher = Finisher(self.collate_fn, route)
        # Only the iterator sees these. A library that rebuilds the loader finds the originals.
        view = copy.copy(self)
        vars(view).update(
            dataset=Reader(self.dataset, finisher),
            collate_fn=finisher,
            worker_init_fn=partial(start_worker, self.worker_init_fn),
        )
        self.check_worker_number_rationality()
        iterator = (_MultiProcessingIter if self.num_workers else _SingleProcessIter)(view)
        iterator._dataset = self.dataset
        if route.device is not None and route.is_accelerated:
            iterator._arrival = Arrival(route.device, self._staying, iterator._pin_memory)
        return iterator
