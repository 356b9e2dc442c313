"""Turns an interpreter into a rank: the stand-ins for the cluster, and its own random state."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import torch
import torch.distributed as dist

from codedag_lint.simulator import internals
from codedag_lint.simulator.cluster import cuda
from codedag_lint.simulator.handles import Flight
from codedag_lint.simulator.internals import groups, operators
from codedag_lint.simulator.job import Cluster
from codedag_lint.simulator.link import Echo, Link
from codedag_lint.simulator.messages import Observed
from codedag_lint.simulator.sites import here

_FIRST_SEED = 0x5EED_0000


def _keep_objects() -> None:
    """On the fake backend no object arrives, and torch would unpickle an empty buffer."""
    broadcast, scatter = dist.broadcast_object_list, dist.scatter_object_list

    @wraps(broadcast)
    def broadcast_object_list(
        object_list: Any, src: Any = None, group: Any = None, *_: Any, **__: Any
    ) -> Any:
        return broadcast(object_list, dist.get_rank(), group)

    @wraps(scatter)
    def scatter_object_list(
        scatter_object_output_list: Any,
        scatter_object_input_list: Any = None,
        src: Any = None,
        group: Any = None,
        *_: Any,
        **__: Any,
    ) -> Any:
        given = scatter_object_input_list or scatter_object_output_list[:1] * dist.get_world_size(
            group
        )
        return scatter(scatter_object_output_list, given, dist.get_rank(), group)

    def recv_object_list(
        object_list: Any, src: Any = None, group: Any = None, *_: Any, **__: Any
    ) -> int:
        return dist.recv(torch.zeros(len(object_list), dtype=torch.long), src, group)

    for function in (broadcast_object_list, scatter_object_list, recv_object_list):
        groups.replace(function.__name__, function)


def furnish(link: Link, cluster: Cluster) -> Flight:
    """Raises SimulationError."""
    internals.check()
    flight = Flight(link)
    operators.install(flight)
    groups.install(flight)
    if isinstance(link, Echo):
        _keep_objects()

    def chosen(index: int, how: str) -> None:
        if link.is_connected:
            link.tell(Observed((index, how, here())))

    cuda.pretend(cluster.per_node, chosen)
    return flight


def reseed(rank: int) -> None:
    """Ranks that set no seed differ from each other, but not from one run to the next."""
    seed = _FIRST_SEED + rank
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


def renumber(cluster: Cluster, launcher: int, rank: int) -> None:
    """For a process that the script starts: the variables that it has not set become the rank's."""
    own = cluster.variables(rank)
    for name, value in cluster.variables(launcher).items():
        if os.environ.get(name) == value:
            os.environ[name] = own[name]


@contextmanager
def hash_seed(rank: int) -> Iterator[None]:
    """For an interpreter that is started in the block."""
    before = os.environ.get("PYTHONHASHSEED")
    os.environ["PYTHONHASHSEED"] = str(rank + 1)
    try:
        yield
    finally:
        del os.environ["PYTHONHASHSEED"]
        if before is not None:
            os.environ["PYTHONHASHSEED"] = before
