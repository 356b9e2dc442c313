"""Makes every process group on the fake backend, whatever backend and init method are named."""

import inspect
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from typing import Any

import torch
import torch.distributed as dist

from codedag_lint.simulator.flight import Flight
from codedag_lint.simulator.messages import INIT, NEW_GROUP, Call, Group, Made
from codedag_lint.simulator.sites import here
from codedag_lint.simulator.stores import TCPStore

_c10d: Any = dist.distributed_c10d
_BACKENDS = ("gloo", "nccl", "mpi", "ucc", "xccl", "fake", "undefined")
#: By a group's name: the group, and the backend that the script asked for.
_known: dict[str, tuple[Group, str]] = {}


def describe(process_group: dist.ProcessGroup) -> tuple[Group, str]:
    if process_group.group_name not in _known:
        raise RuntimeError("The simulator serves only groups that torch.distributed has made.")
    return _known[process_group.group_name]


def premul_factor() -> Any:
    """The operator's own `ReduceOp` does not show its factor to Python, but the caller's does."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        for value in frame.f_locals.values():
            is_options = type(value).__name__.endswith("Options")
            op: Any = getattr(value, "reduceOp", None) if is_options else value
            if type(op).__name__ == "ReduceOp" and op == dist.ReduceOp.PREMUL_SUM:
                return op.__getstate__()[1]
    raise RuntimeError("The simulator cannot find the factor of this PREMUL_SUM.")


def replace(name: str, value: object) -> None:
    """Replaces a public name wherever torch.distributed has imported it."""
    original = getattr(dist, name, None)
    for module_name, module in list(sys.modules.items()):
        is_part = module_name.startswith("torch.distributed") and module is not None
        if is_part and original is not None and vars(module).get(name) is original:
            setattr(module, name, value)


def _fake_backend(options: Any, _backend_options: object) -> Any:
    fake: Any = torch._C._distributed_c10d.FakeProcessGroup
    return fake._create_internal(options.group_rank, options.group_size)


def _port(store: Any) -> int:
    inner = getattr(store, "_underlying_non_prefix_store", store)
    return inner.port if isinstance(inner, TCPStore) else 0


def _meet(flight: Flight, call: Call, *, block: bool) -> None:
    handle = flight.start(call, (), [])
    flight.heed(handle)
    if block:
        handle.wait()


def _helper(flight: Flight, original: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(original)

    @wraps(original)
    def new_process_group(*values: Any, **options: Any) -> Any:
        given = signature.bind(*values, **options).arguments
        backend, members = given["backend"], tuple(given["global_ranks_in_group"])
        for part in str(backend).split(","):
            name = part.rpartition(":")[2]
            if name not in (*_BACKENDS, *dist.Backend.backend_list):
                raise AssertionError(f"Unknown backend type {name}")
        if backend == "mpi" and not members:  # MPI's own launcher would say who is who.
            rank, size = (int(os.environ[name]) for name in ("RANK", "WORLD_SIZE"))
            given.update(group_rank=rank, group_size=size, store=TCPStore("localhost"))
        size, position = given["group_size"], given["group_rank"]
        if not members and not 0 <= position < size:
            raise ValueError(f"Rank {position} is outside a world of size {size}.")
        name = str(given["group_name"])
        whole = not members or members == tuple(range(size))
        group = Group(name, range(size) if whole else members)
        if members and name.isdigit():  # A group that is local to its members has a hashed name.
            flight.link.tell(Made(group, here()))

        given.update(backend=dist.Backend("fake"), backend_options=None, device_id=None)
        made, store = original(**given)
        if store is None or made.group_name != name:  # No member, or the group was there.
            return made, store
        if backend == "undefined":
            backend = dist.Backend("nccl")
        _known[name] = group, str(backend)
        _c10d._world.pg_map[made] = backend, store
        _c10d._world.pg_backend_config[made] = str(_c10d.BackendConfig(backend))
        # gloo connects a new group's members at once, and the others do so at its first use.
        call = Call(NEW_GROUP if members else INIT, group, position, here(), tag=_port(store))
        _meet(flight, call, block=not members or "gloo" in backend)
        return made, store

    return new_process_group


def _local_group(ranks: Sequence[int], like: dist.ProcessGroup) -> Any:
    return _c10d._new_group_with_tag(
        ranks, backend=dist.get_backend(like), use_local_synchronization=True, sort_ranks=False
    )


def _regrouping(flight: Flight) -> None:
    """Only NCCL splits and shrinks groups, so these make new ones instead."""

    def split_group(
        parent_pg: Any = None, split_ranks: Any = None, *_others: object, **_options: object
    ) -> Any:
        if not split_ranks or not all(split_ranks):
            raise ValueError("split_ranks cannot be None or empty")
        parent = parent_pg or _c10d._get_default_group()
        group = describe(parent)[0]
        _meet(flight, Call("split_group", group, parent.rank(), here()), block=True)
        for part in split_ranks:
            if parent.rank() in part:
                return _local_group([group.members[position] for position in part], parent)
        _c10d._process_group_name([], use_hashed_name=False)  # It counts as a group made.
        return dist.GroupMember.NON_GROUP_MEMBER

    def shrink_group(
        ranks_to_exclude: Sequence[int], group: Any = None, *_others: object, **_options: object
    ) -> Any:
        old = group or _c10d._get_default_group()
        if old.rank() in ranks_to_exclude:
            raise RuntimeError("A rank that is excluded must not call shrink_group.")
        members = enumerate(describe(old)[0].members)
        left = [rank for position, rank in members if position not in ranks_to_exclude]
        if old is not dist.group.WORLD:
            shrunk = _local_group(left, old)
            _c10d._world.group_count -= 1  # The excluded ranks do not count it either.
            dist.destroy_process_group(old)
            return shrunk
        backend, rank = dist.get_backend(), left.index(dist.get_rank())
        dist.destroy_process_group()
        dist.init_process_group(
            backend, store=TCPStore("localhost"), rank=rank, world_size=len(left)
        )
        return dist.group.WORLD

    replace("split_group", split_group)
    replace("shrink_group", shrink_group)


def forget() -> None:
    """In a fork that stands for a new interpreter: there is no process group yet."""
    if dist.is_initialized():
        dist.destroy_process_group()


def install(flight: Flight) -> None:
    devices = dist.Backend.backend_capability["fake"]
    dist.Backend.register_backend("fake", _fake_backend, extended_api=True, devices=devices)
    _c10d._new_process_group_helper = _helper(flight, _c10d._new_process_group_helper)
    # TORCH_DISTRIBUTED_DEBUG=DETAIL would check each call through a real gloo group.
    _c10d._create_process_group_wrapper = lambda wrapped_pg, **_: wrapped_pg
    # A torch without NCCL would warn that it has none.
    _c10d._get_default_timeout = lambda _backend: _c10d.default_pg_timeout
    _regrouping(flight)

    TCPStore.link = flight.link
    replace("TCPStore", TCPStore)
    rendezvous: Any = import_module("torch.distributed.rendezvous")
    rendezvous.FileStore = lambda path, _size: TCPStore(path, 1)
    # A rank has no terminal for a debugger.
    replace("breakpoint", lambda *_values, **_options: dist.barrier())
    rpc: Any = import_module("torch.distributed.rpc")
    rpc.init_rpc = lambda *_values, **_options: flight.refuse("torch.distributed.rpc.init_rpc")
