"""Chooses the host or the device for every task, exactly, by a minimum cut."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import networkx as nx
from networkx.algorithms.flow import boykov_kolmogorov

_HOST, _DEVICE = -1, -2


class Task(NamedTuple):
    """What a piece of work costs on either side. A `device` of None pins it to the host."""

    host: float
    device: float | None


class Datum(NamedTuple):
    """A value that tasks, named by their positions, pass to one another.

    It starts on the host if it has no `producer`. It is copied at most once, however many of its
    consumers are on the other side.
    """

    producer: int | None
    consumers: tuple[int, ...]
    upload: float
    download: float
    needed_on_host: bool = False


def place(tasks: Sequence[Task], data: Sequence[Datum]) -> list[bool]:
    """Whether each task is on the device in the cheapest placement. Ties go to the host."""
    _validate(tasks, data)
    arcs = list(_arcs(tasks, data))
    capacities: dict[tuple[int, int], int] = {}
    for (tail, head, _), price in zip(arcs, _integers([arc[2] for arc in arcs]), strict=True):
        capacities[tail, head] = capacities.get((tail, head), 0) + price
    network: nx.DiGraph[int] = nx.DiGraph()
    network.add_nodes_from((_HOST, _DEVICE))
    network.add_edges_from((*ends, {"capacity": price}) for ends, price in capacities.items())
    # Of all minimum cuts, networkx returns the one with the smallest sink side.
    _, (_, moved) = nx.minimum_cut(network, _HOST, _DEVICE, flow_func=boykov_kolmogorov)
    return [index in moved for index in range(len(tasks))]


def cost(tasks: Sequence[Task], data: Sequence[Datum], on_device: Sequence[bool]) -> float:
    """The work and the copies of a placement: infinite if it moves a pinned task."""
    _validate(tasks, data)
    if len(on_device) != len(tasks):
        raise ValueError(f"on_device has {len(on_device)} entries for {len(tasks)} tasks")
    prices = [
        _device_price(task) if moved else task.host
        for task, moved in zip(tasks, on_device, strict=True)
    ]
    for datum in data:
        sides = [on_device[consumer] for consumer in datum.consumers]
        if datum.producer is not None and on_device[datum.producer]:
            if datum.needed_on_host or not all(sides):
                prices.append(datum.download)
        elif any(sides):
            prices.append(datum.upload)
    return math.fsum(prices)


def _device_price(task: Task) -> float:
    return math.inf if task.device is None else task.device


def _arcs(tasks: Sequence[Task], data: Sequence[Datum]) -> Iterator[tuple[int, int, float]]:
    """Arcs whose price is paid when their tail is on the host and their head on the device."""
    for index, task in enumerate(tasks):
        yield _HOST, index, _device_price(task)
        yield index, _DEVICE, task.host
    for index, datum in enumerate(data):
        producer = _HOST if datum.producer is None else datum.producer
        consumers = {*datum.consumers, *([_HOST] if datum.needed_on_host else [])} - {producer}
        if len(consumers) == 1:
            (consumer,) = consumers
            yield producer, consumer, datum.upload
            yield consumer, producer, datum.download
        elif consumers:
            # Each copy passes through a vertex of its own, so that consumers share its price.
            up = len(tasks) + 2 * index
            down = up + 1
            yield producer, up, datum.upload
            yield down, producer, datum.download
            for consumer in sorted(consumers):
                yield up, consumer, math.inf
                yield consumer, down, math.inf


def _integers(prices: list[float]) -> list[int]:
    """The prices in a common unit, since rounding in a flow of floats gives wrong cuts."""
    # Read as decimals, 0.1 + 0.2 ties with 0.3.
    exact = {price: Fraction(repr(float(price))) for price in set(prices) if price != math.inf}
    unit = math.lcm(*(value.denominator for value in exact.values()))
    whole = {price: int(value * unit) for price, value in exact.items()}
    forbidden = sum(whole.get(price, 0) for price in prices) + 1
    return [whole.get(price, forbidden) for price in prices]


def _validate(tasks: Sequence[Task], data: Sequence[Datum]) -> None:
    for index, task in enumerate(tasks):
        if not (0 <= task.host < math.inf and _device_price(task) >= 0):
            raise ValueError(
                f"task {index} must cost 0 or more, and a finite amount on the host: {task}"
            )
    for index, datum in enumerate(data):
        if not (datum.upload >= 0 and datum.download >= 0):
            raise ValueError(f"datum {index} must cost 0 or more to copy: {datum}")
        producers = () if datum.producer is None else (datum.producer,)
        for end in (*producers, *datum.consumers):
            if not 0 <= end < len(tasks):
                raise ValueError(f"datum {index} names task {end}, but there are {len(tasks)}")
