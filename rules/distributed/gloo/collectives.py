"""Templates for the collective and point-to-point calls. They are read, never imported."""

import time

import torch
import torch.distributed as dist
from harness import TIMEOUT, floats, same, scratch
from markers import covers


@covers("all_reduce")
def all_reduce(api, rank):
    expected = {"SUM": [5, 3], "PRODUCT": [6, -4], "MIN": [2, -1], "MAX": [3, 4]}
    for op, result in expected.items():
        tensor = [floats(2, 4), floats(3, -1)][rank]
        api(tensor, op=getattr(dist.ReduceOp, op))
        same(tensor, result)


@covers("all_reduce_coalesced")
def all_reduce_coalesced(api, rank):
    tensors = [floats(rank + 1), floats(rank + 10, rank + 20)]
    api(tensors)
    same(tensors, [[3], [21, 41]])


@covers("reduce")
def reduce(api, rank):
    tensor = floats(rank + 1, rank + 10)
    api(tensor, dst=1)
    if rank == 1:
        same(tensor, [3, 21])


@covers("reduce_scatter", "_functional_collectives.reduce_scatter_inplace")
def reduce_scatter(api, rank):
    output = floats(0)
    api(output, [floats(rank + 1), floats(rank + 10)], group=dist.group.WORLD)
    same(output, [[3], [21]][rank])


@covers(
    "reduce_scatter_single",
    "reduce_scatter_tensor",
    "_reduce_scatter_base",
    "_functional_collectives.reduce_scatter_tensor_inplace",
)
def reduce_scatter_flat(api, rank):
    output = floats(0)
    api(output, floats(rank + 1, rank + 10), group=dist.group.WORLD)
    same(output, [[3], [21]][rank])


@covers("broadcast")
def broadcast(api, rank):
    tensor = floats(rank + 1, rank + 10)
    api(tensor, src=1)
    same(tensor, [2, 11])


@covers("_broadcast_coalesced")
def broadcast_coalesced(api, rank):
    tensors = [floats(rank + 1), floats(rank + 10)]
    api(dist.group.WORLD, tensors, 1024, 1)
    same(tensors, [[2], [11]])


@covers("broadcast_object_list")
def broadcast_objects(api, rank):
    objects = [{"from": rank}, f"rank {rank}"]
    api(objects, src=1)
    same(objects, [{"from": 1}, "rank 1"])


@covers("all_gather", "_functional_collectives.all_gather_inplace")
def all_gather(api, rank):
    outputs = [floats(0, 0), floats(0, 0)]
    api(outputs, floats(rank + 1, rank + 10), group=dist.group.WORLD)
    same(outputs, [[1, 10], [2, 11]])


@covers(
    "all_gather_single",
    "all_gather_into_tensor",
    "_all_gather_base",
    "_functional_collectives.all_gather_tensor_inplace",
)
def all_gather_flat(api, rank):
    output = torch.zeros(4)
    api(output, floats(rank + 1, rank + 10), group=dist.group.WORLD)
    same(output, [1, 10, 2, 11])


@covers("all_gather_coalesced")
def all_gather_coalesced(api, rank):
    outputs = [[floats(0), floats(0, 0)], [floats(0), floats(0, 0)]]
    api(outputs, [floats(rank + 1), floats(rank + 10, rank + 20)])
    same(outputs, [[[1], [10, 20]], [[2], [11, 21]]])


@covers("all_gather_object")
def all_gather_object(api, rank):
    objects = [None, None]
    api(objects, {"from": rank})
    same(objects, [{"from": 0}, {"from": 1}])


@covers("gather")
def gather(api, rank):
    outputs = [floats(0), floats(0)] if rank == 1 else None
    api(floats(rank + 1), outputs, dst=1)
    if rank == 1:
        same(outputs, [[1], [2]])


@covers("gather_object")
def gather_object(api, rank):
    objects = [None, None] if rank == 1 else None
    api({"from": rank}, objects, dst=1)
    if rank == 1:
        same(objects, [{"from": 0}, {"from": 1}])


@covers("scatter")
def scatter(api, rank):
    output = floats(0)
    api(output, [floats(5), floats(7)] if rank == 1 else None, src=1)
    same(output, [[5], [7]][rank])


@covers("scatter_object_list")
def scatter_objects(api, rank):
    output = [None]
    api(output, ["first", "second"] if rank == 1 else None, src=1)
    same(output, [["first"], ["second"]][rank])


@covers("all_to_all")
def all_to_all(api, rank):
    outputs = [floats(0), floats(0)]
    api(outputs, [floats(rank + 1), floats(rank + 10)])
    same(outputs, [[[1], [2]], [[10], [11]]][rank])


@covers("all_to_all_single", "_functional_collectives.all_to_all_inplace")
def all_to_all_flat(api, rank):
    output = floats(0, 0)
    api(output, floats(rank + 1, rank + 10), group=dist.group.WORLD)
    same(output, [[1, 2], [10, 11]][rank])


@covers("send")
def send(api, rank):
    tensor = floats(rank + 1, rank + 10)
    if rank == 0:
        api(tensor, dst=1)
    else:
        dist.recv(tensor, src=0)
    same(tensor, [1, 10])


@covers("recv")
def recv(api, rank):
    tensor = floats(rank + 1, rank + 10)
    if rank == 0:
        same(api(tensor), 1)
    else:
        dist.send(tensor, dst=0)
    same(tensor, [2, 11])


@covers("isend", "irecv")
def isend_irecv(api, rank):
    received = floats(0)
    for work in (dist.isend(floats(rank + 1), 1 - rank), dist.irecv(received, 1 - rank)):
        work.wait()
    same(received, [2 - rank])


@covers("batch_isend_irecv", "P2POp")
def batch(api, rank):
    received = floats(0)
    sending = dist.P2POp(dist.isend, floats(rank + 1), 1 - rank)
    for work in dist.batch_isend_irecv([sending, dist.P2POp(dist.irecv, received, 1 - rank)]):
        work.wait()
    same(received, [2 - rank])


@covers("send_object_list", "recv_object_list")
def send_objects(api, rank):
    objects = [{"from": rank}]
    if rank == 0:
        dist.send_object_list(objects, dst=1)
    else:
        dist.recv_object_list(objects, src=0)
    same(objects, [{"from": 0}])


@covers("barrier", "monitored_barrier")
def barrier(api, rank):
    mark = scratch("reached api")
    if rank == 1:
        time.sleep(0.2)
        mark.touch()
    api()
    assert mark.exists(), "rank 0 did not wait for rank 1"


@covers("breakpoint")
def breakpoint_elsewhere(api, rank):
    mark = scratch("reached api")
    if rank == 1:
        time.sleep(0.2)
        mark.touch()
    api(rank=2, timeout_s=TIMEOUT.seconds)  # No rank is number 2, so both only wait.
    assert mark.exists(), "rank 0 did not wait for rank 1"


@covers("_coalescing_manager")
def coalescing(api, rank):
    tensors = [floats(rank + 1), floats(rank + 10)]
    with api():
        for tensor in tensors:
            dist.all_reduce(tensor)
    same(tensors, [[3], [21]])


@covers("_verify_params_across_processes")
def verify_parameters(api, rank):
    api(dist.group.WORLD, [torch.zeros(2)], None)
    try:
        api(dist.group.WORLD, [torch.zeros(2 + rank)], None)
    except RuntimeError:
        same(rank, 1)
    else:
        same(rank, 0)


@covers("ProcessGroup.allreduce", "ProcessGroup.allreduce_coalesced")
def group_all_reduce(api, rank):
    tensor = floats(rank + 1)
    api(dist.group.WORLD, [tensor]).wait()
    same(tensor, [3])


@covers("ProcessGroup.broadcast")
def group_broadcast(api, rank):
    tensor = floats(rank + 1)
    api(dist.group.WORLD, tensor, 1).wait()
    same(tensor, [2])


@covers("ProcessGroup.allgather")
def group_all_gather(api, rank):
    outputs = [floats(0), floats(0)]
    api(dist.group.WORLD, [outputs], [floats(rank + 1)]).wait()
    same(outputs, [[1], [2]])


@covers("ProcessGroup.reduce")
def group_reduce(api, rank):
    tensor = floats(rank + 1)
    api(dist.group.WORLD, tensor, 1).wait()
    if rank == 1:
        same(tensor, [3])


@covers("ProcessGroup.barrier")
def group_barrier(api, rank):
    mark = scratch("reached api")
    if rank == 1:
        time.sleep(0.2)
        mark.touch()
    api(dist.group.WORLD).wait()
    assert mark.exists(), "rank 0 did not wait for rank 1"


@covers("ProcessGroup.send", "ProcessGroup.recv")
def group_send(api, rank):
    tensor, group = floats(rank + 1), dist.group.WORLD
    (group.recv if rank else group.send)([tensor], 1 - rank, 0).wait()
    same(tensor, [1])
