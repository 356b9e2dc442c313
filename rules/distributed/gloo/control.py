"""Templates for groups, stores and queries. They are read, never imported."""

import os
import socket
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from harness import TIMEOUT, floats, join, same, scratch
from markers import covers


@covers("init_process_group", "destroy_process_group", "is_initialized")
def lifecycle(api, rank):
    dist.barrier()
    dist.destroy_process_group()
    same(dist.is_initialized(), False)
    join(rank, "store for api")
    same(dist.is_initialized(), True)
    tensor = floats(rank + 1)
    dist.all_reduce(tensor)
    same(tensor, [3])


@covers("get_rank")
def get_rank(api, rank):
    same(api(), rank)


@covers("get_world_size")
def get_world_size(api, rank):
    same(api(), 2)


@covers("get_backend")
def get_backend(api, rank):
    same(api(), "gloo")


@covers("get_backend_config")
def get_backend_config(api, rank):
    assert "cpu:gloo" in api().split(",")


@covers("get_backend_impl")
def get_backend_impl(api, rank):
    backend = api(device=torch.device("cpu"))
    same([backend.name(), backend.rank()], ["gloo", rank])


@covers("get_default_backend_for_device")
def default_backend(api, rank):
    same(api("cpu"), "gloo")


@covers("is_available", "is_gloo_available")
def available(api, rank):
    same(api(), True)


@covers("is_backend_available")
def backend_available(api, rank):
    same([api("gloo"), api("no_such_backend")], [True, False])


@covers("is_mpi_available", "is_nccl_available", "is_ucc_available", "is_xccl_available")
def optional_backend(api, rank):
    backend = api.__name__.split("_")[1].upper()
    same(api(), hasattr(torch._C._distributed_c10d, f"ProcessGroup{backend}"))


@covers("is_torchelastic_launched")
def elastic(api, rank):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TORCHELASTIC_RUN_ID", raising=False)
        same(api(), False)
        patch.setenv("TORCHELASTIC_RUN_ID", "run")
        same(api(), True)


@covers("get_node_local_rank")
def local_rank(api, rank):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCAL_RANK", str(rank + 4))
        same(api(), rank + 4)


@covers("supports_complex")
def supports_complex(api, rank):
    same([api(dist.ReduceOp.SUM), api(dist.ReduceOp.MAX)], [True, False])


@covers("new_group")
def new_group(api, rank):
    both, second = api([0, 1], timeout=TIMEOUT), api([1], timeout=TIMEOUT)
    tensor = floats(rank + 1)
    dist.all_reduce(tensor, group=both)
    same([tensor, dist.get_rank(second)], [[3], [-1, 0][rank]])


@covers("new_subgroups")
def new_subgroups(api, rank):
    own, groups = api(group_size=1, timeout=TIMEOUT)
    same([dist.get_process_group_ranks(own), len(groups)], [[rank], 2])


@covers("new_subgroups_by_enumeration")
def enumerated_subgroups(api, rank):
    own, groups = api([[1], [0]], timeout=TIMEOUT)
    same([dist.get_process_group_ranks(own), groups.index(own)], [[rank], 1 - rank])


@covers("get_global_rank", "get_group_rank", "get_process_group_ranks")
def group_ranks(api, rank):
    group = dist.new_group([1], timeout=TIMEOUT)
    if rank == 1:
        same(dist.get_global_rank(group, 0), 1)
        same(dist.get_group_rank(group, 1), 0)
        same(dist.get_process_group_ranks(group), [1])


@covers("get_pg_count")
def group_count(api, rank):
    before = api()
    dist.new_group(timeout=TIMEOUT)
    same(api(), before + 1)


@covers("init_device_mesh")
def init_mesh(api, rank):
    mesh = api("cpu", (1, 2), mesh_dim_names=("outer", "inner"))
    tensor = floats(rank + 1)
    dist.all_reduce(tensor, group=mesh.get_group("inner"))
    same([tensor, mesh.get_coordinate()], [[3], [0, rank]])


@covers("DeviceMesh")
def mesh(api, rank):
    same(api("cpu", [[0], [1]]).get_coordinate(), [rank, 0])


@covers("set_timeout")
def set_timeout(api, rank):
    group = dist.new_group(timeout=TIMEOUT)
    if rank == 0:
        api(timedelta(milliseconds=100), group)
        started = time.monotonic()
        with pytest.raises(RuntimeError, match=r"(?i)timed out"):
            dist.all_reduce(floats(1), group=group)
        assert time.monotonic() - started < TIMEOUT.seconds / 2
    dist.barrier()


@covers("record_comm")
def record_comm(api, rank):
    with api("gradients"):
        same(torch._C._distributed_c10d._get_comm_profiling_name(), "gradients")
    same(torch._C._distributed_c10d._get_comm_profiling_name(), "")


@covers("get_debug_level", "set_debug_level")
def debug_level(api, rank):
    for level in (dist.DebugLevel.INFO, dist.DebugLevel.OFF):
        dist.set_debug_level(level)
        same(dist.get_debug_level(), level)


@covers("set_debug_level_from_env")
def debug_level_from_env(api, rank):
    for level in ("INFO", "OFF"):
        os.environ["TORCH_DISTRIBUTED_DEBUG"] = level
        api()
        same(dist.get_debug_level().name, level)


@covers("rendezvous")
def rendezvous(api, rank):
    store, own_rank, size = next(api(scratch("rendezvous").as_uri(), rank, 2))
    store.set(f"from {rank}", str(rank))
    same([own_rank, size, int(store.get(f"from {1 - rank}"))], [rank, 2, 1 - rank])
    dist.barrier()


@covers("register_rendezvous_handler")
def rendezvous_handler(api, rank):
    api("custom", lambda url, **options: iter([(url, rank, 2)]))
    same(next(dist.rendezvous("custom://here")), ["custom://here", rank, 2])


@covers("FileStore")
def file_store(api, rank):
    store = api(str(scratch("file store")), 2)
    store.set(f"from {rank}", str(rank))
    same(int(store.get(f"from {1 - rank}")), 1 - rank)
    dist.barrier()


@covers("TCPStore")
def tcp_store(api, rank):
    address, options = [None], {}
    if rank == 0:
        # Left to itself, the store would listen on every interface.
        listener = socket.create_server(("127.0.0.1", 0))
        address = [listener.getsockname()]
        options = {"is_master": True, "master_listen_fd": listener.detach()}
    dist.broadcast_object_list(address, src=0)
    store = api(*address[0], timeout=TIMEOUT, **options)
    store.set(f"from {rank}", str(rank))
    same(int(store.get(f"from {1 - rank}")), 1 - rank)
    dist.barrier()


@covers("HashStore", "PrefixStore")
def local_stores(api, rank):
    store = dist.HashStore()
    dist.PrefixStore("outer", store).set("key", "value")
    same(store.get("outer/key"), b"value")
