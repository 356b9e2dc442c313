"""What a loader's iterator reads in place of the dataset, which itself is never changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from torch.utils.data import (
    ChainDataset,
    ConcatDataset,
    IterableDataset,
    Subset,
    get_worker_info,
)

from . import calls, permits
from .finishing import Finisher
from .ledger import one_sample
from .views import View, transforms_last


class _Indexed:
    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __getitem__(self, index: Any) -> Any:
        return self._get(index)


def _item(dataset: Any, index: Any) -> Any:
    method: Any = permits.plain_method(dataset, "__getitem__")
    if method is None:
        return dataset[index]
    inherited: Any = method
    if inherited is Subset.__getitem__:
        return method(View(dataset, dataset=_deferring(dataset.dataset)), index)
    if inherited is ConcatDataset.__getitem__:
        members = _Indexed(lambda number: _deferring(dataset.datasets[number]))
        return method(View(dataset, datasets=members), index)
    if transforms_last(method, dataset):
        return calls.through_transform(method, dataset, index)
    return permits.enter(method, dataset, index)


def _deferring(dataset: Any) -> _Indexed:
    return _Indexed(partial(_item, dataset))


def _items(dataset: Any, indices: Any) -> Any:
    many = getattr(dataset, "__getitems__", None)
    if getattr(many, "__func__", None) is getattr(Subset, "__getitems__", ...):
        return _items(dataset.dataset, [dataset.indices[index] for index in indices])
    return many(indices) if many else [one_sample(_item, dataset, each) for each in indices]


def _fetching(finisher: Finisher, function: Callable[..., Any], *args: Any) -> Any:
    fetch, route = permits.fetch, finisher.route
    before = fetch.smallest, fetch.keeps_to_host, fetch.takes_mixes, fetch.intact
    fetch.smallest = None if finisher.has_failed else route.smallest
    fetch.keeps_to_host, fetch.takes_mixes = route.is_accelerated, route.device is not None
    fetch.intact = finisher.intact
    try:
        return function(*args)
    finally:
        fetch.smallest, fetch.keeps_to_host, fetch.takes_mixes, fetch.intact = before


class Reader:
    def __init__(self, dataset: Any, finisher: Finisher) -> None:
        self.dataset, self._finisher = dataset, finisher

    def __getitems__(self, indices: Any) -> Any:
        if self._finisher.is_resting:
            many = getattr(self.dataset, "__getitems__", None)
            return many(indices) if many else [self.dataset[index] for index in indices]
        return _fetching(self._finisher, _items, self.dataset, indices)

    def __iter__(self) -> Iterator[Any]:
        if permits.plain_method(self.dataset, "__iter__") is ChainDataset.__iter__:
            members = [
                _Member(each, self._finisher) if isinstance(each, IterableDataset) else each
                for each in self.dataset.datasets
            ]
            view: Any = View(self.dataset, datasets=members)
            chained: Iterator[Any] = ChainDataset.__iter__(view)
            return chained
        return _Reading(iter(self.dataset), self._finisher)


class _Member(Reader, IterableDataset[Any]):
    pass


class _Reading:
    def __init__(self, iterator: Iterator[Any], finisher: Finisher) -> None:
        self._iterator, self._finisher = iterator, finisher

    def __iter__(self) -> _Reading:
        return self

    def __next__(self) -> Any:
        return _fetching(self._finisher, one_sample, permits.advance, self._iterator)


def start_worker(own: Callable[[int], None] | None, number: int) -> None:
    """Programs set their dataset up through `get_worker_info().dataset`, so that must be it."""
    info: Any = get_worker_info()
    object.__setattr__(info, "dataset", info.dataset.dataset)
    if own is not None:
        own(number)
