"""One process plays one rank of any world size, as on torch's fake backend.

Work completes at once. `all_gather` repeats the local input, and `all_reduce`, `broadcast` and
`recv` leave their tensors as they are.
"""

import os
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import torch
import torch.distributed as dist

from codedag_lint.simulator import rank as ranks
from codedag_lint.simulator.flight import Flight
from codedag_lint.simulator.internals import groups
from codedag_lint.simulator.job import Cluster, SimulationError
from codedag_lint.simulator.link import Echo


class _Finished:
    """What `mp.spawn(join=False)` returns."""

    processes: Sequence[object] = ()

    def join(self, *_values: object, **_options: object) -> bool:
        return True

    def pids(self) -> list[int]:
        return [os.getpid()]


def _keep_objects() -> None:
    """No object arrives, and torch would unpickle an empty buffer."""
    broadcast, scatter = dist.broadcast_object_list, dist.scatter_object_list

    def broadcast_object_list(
        object_list: Any, src: Any = None, group: Any = None, *_: Any, **__: Any
    ) -> Any:
        return broadcast(object_list, dist.get_rank(), group)

    def scatter_object_list(
        scatter_object_output_list: Any,
        scatter_object_input_list: Any = None,
        src: Any = None,
        group: Any = None,
        *_: Any,
        **__: Any,
    ) -> Any:
        own = scatter_object_output_list[:1] * dist.get_world_size(group)
        given = scatter_object_input_list or own
        return scatter(scatter_object_output_list, given, dist.get_rank(), group)

    def recv_object_list(
        object_list: Any, src: Any = None, group: Any = None, *_: Any, **options: Any
    ) -> int:
        sizes = torch.zeros(len(object_list), dtype=torch.long)
        return dist.recv(sizes, src, group, group_src=options.get("group_src"))

    for function in (broadcast_object_list, scatter_object_list, recv_object_list):
        groups.replace(function.__name__, function)


def play(cluster: Cluster, rank: int, folder: str | None = None) -> Flight:
    """With the folder of a host, the calls are told to it."""
    flight = ranks.furnish(Echo(folder, rank), cluster)
    _keep_objects()
    os.environ.update(cluster.variables(rank))

    def start_processes(
        fn: Callable[..., object],
        args: Sequence[object] = (),
        nprocs: int = 1,
        join: bool = True,
        *_others: object,
        **_options: object,
    ) -> _Finished | None:
        fn(rank % nprocs, *args)
        return None if join else _Finished()

    for name in ("torch.multiprocessing", "torch.multiprocessing.spawn"):
        module: Any = import_module(name)
        module.start_processes = module.spawn = start_processes
    return flight


def install(world_size: int, rank: int = 0) -> None:
    """Call it once in a fresh interpreter, before the script. Raises SimulationError."""
    if not 0 <= rank < world_size:
        raise SimulationError(f"Rank {rank} is outside a world of size {world_size}.")
    play(Cluster(world_size), rank)
