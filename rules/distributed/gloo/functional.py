"""Templates for the functional and differentiable collectives. They are read, never imported."""

import torch
import torch.distributed as dist
from harness import floats, funcol, plain, same
from markers import covers


@covers("_functional_collectives.all_reduce")
def all_reduce(api, rank):
    tensor = floats(rank + 1, rank + 10)
    same(api(tensor, "sum", dist.group.WORLD), [3, 21])
    same(api(tensor, "max", dist.group.WORLD), [2, 11])
    same(tensor, [rank + 1, rank + 10])


@covers("_functional_collectives.all_reduce_inplace")
def all_reduce_inplace(api, rank):
    tensor = floats(rank + 1, rank + 10)
    api(tensor, "sum", dist.group.WORLD)
    same(tensor, [3, 21])


@covers("_functional_collectives.all_reduce_coalesced")
def all_reduce_coalesced(api, rank):
    same(api([floats(rank + 1), floats(rank + 10)], "sum", dist.group.WORLD), [[3], [21]])


@covers(
    "_functional_collectives.all_gather_single",
    "_functional_collectives.all_gather_single_autograd",
    "_functional_collectives.all_gather_tensor",
    "_functional_collectives.all_gather_tensor_autograd",
)
def all_gather(api, rank):
    same(api(floats(rank + 1, rank + 10), 0, dist.group.WORLD), [1, 10, 2, 11])


@covers(
    "_functional_collectives.all_gather_single_coalesced",
    "_functional_collectives.all_gather_into_tensor_coalesced",
)
def all_gather_coalesced(api, rank):
    same(api([floats(rank + 1), floats(rank + 10)], dist.group.WORLD), [[1, 2], [10, 11]])


@covers(
    "_functional_collectives.reduce_scatter_single",
    "_functional_collectives.reduce_scatter_single_autograd",
    "_functional_collectives.reduce_scatter_tensor",
    "_functional_collectives.reduce_scatter_tensor_autograd",
)
def reduce_scatter(api, rank):
    same(api(floats(rank + 1, rank + 10), "sum", 0, dist.group.WORLD), [[3], [21]][rank])


@covers(
    "_functional_collectives.reduce_scatter_single_coalesced",
    "_functional_collectives.reduce_scatter_tensor_coalesced",
)
def reduce_scatter_coalesced(api, rank):
    inputs = [floats(rank + 1, rank + 10), floats(rank + 2, rank + 20)]
    same(api(inputs, "sum", [0, 0], dist.group.WORLD), [[[3], [5]], [[21], [41]]][rank])


@covers(
    "_functional_collectives.all_to_all_single",
    "_functional_collectives.all_to_all_single_autograd",
)
def all_to_all(api, rank):
    output = api(floats(rank + 1, rank + 10), [1, 1], [1, 1], dist.group.WORLD)
    same(output, [[1, 2], [10, 11]][rank])


@covers("_functional_collectives.broadcast")
def broadcast(api, rank):
    same(api(floats(rank + 1), 1, dist.group.WORLD), [2])


@covers("_functional_collectives.permute_tensor")
def permute(api, rank):
    same(api(floats(rank + 1), [1, 0], dist.group.WORLD), [2 - rank])


@covers("_functional_collectives.isend_inplace")
def isend(api, rank):
    tensor = floats(rank + 1)
    if rank == 0:
        funcol.wait_tensor(api(tensor, 1))
    else:
        dist.recv(tensor, 0)
    same(tensor.tolist(), [1])  # A second wait for the same send would never end.


@covers("_functional_collectives.irecv_inplace")
def irecv(api, rank):
    tensor = floats(rank + 1)
    if rank == 0:
        tensor = api(tensor, 1)
    else:
        dist.send(tensor, 0)
    same(tensor, [2])


@covers("_functional_collectives.batch_p2p_ops_inplace")
def batch(api, rank):
    tensors = [floats(rank + 1), floats(0)]
    results = api(["isend", "irecv"], [1 - rank, 1 - rank], [0, 0], tensors, dist.group.WORLD)
    same(plain(results)[1], [2 - rank])


@covers("_functional_collectives.wait_tensor")
def wait(api, rank):
    pending = funcol.all_reduce(floats(rank + 1), "sum", dist.group.WORLD)
    assert api(pending).tolist() == [3]


@covers("_functional_collectives.allow_inflight_collective_as_graph_input_ctx")
def allow_inflight(api, rank):
    tensor = floats(rank + 1)
    with api():
        # Only here does an eager collective leave its work for `wait_tensor` to find.
        dist.all_reduce(tensor, async_op=True)
        same(torch._C._distributed_c10d._get_work_registry_size(), 1)
        same(tensor, [3])


@covers("nn.functional.all_reduce")
def nn_all_reduce(api, rank):
    tensor = floats(rank + 1).requires_grad_()
    output = api(tensor, group=dist.group.WORLD)
    output.backward(floats(rank + 10))
    same([output, tensor.grad], [[3], [21]])


@covers("nn.functional.reduce")
def nn_reduce(api, rank):
    tensor = floats(rank + 1).requires_grad_()
    output = api(tensor, 1, group=dist.group.WORLD)
    output.backward(floats(rank + 10))
    same(tensor.grad, [11])
    if rank == 1:
        same(output, [3])


@covers("nn.functional.reduce_scatter")
def nn_reduce_scatter(api, rank):
    output = api(floats(0), [floats(rank + 1), floats(rank + 10)], group=dist.group.WORLD)
    same(output, [[3], [21]][rank])


@covers("nn.functional.broadcast")
def nn_broadcast(api, rank):
    tensor = floats(rank + 1).requires_grad_()
    output = api(tensor, 1, group=dist.group.WORLD)
    output.backward(floats(rank + 10))
    same([output, tensor.grad], [[2], [[0], [21]][rank]])


@covers("nn.functional.all_gather")
def nn_all_gather(api, rank):
    tensor = floats(rank + 1).requires_grad_()
    first, second = api(tensor, group=dist.group.WORLD)
    (first + 10 * second).backward()
    same([first, second, tensor.grad], [[1], [2], [[2], [20]][rank]])


@covers("nn.functional.gather")
def nn_gather(api, rank):
    outputs = api(floats(rank + 1), 1, group=dist.group.WORLD)
    if rank == 1:
        same(outputs, [[1], [2]])


@covers("nn.functional.scatter")
def nn_scatter(api, rank):
    output = api([floats(rank + 1), floats(rank + 10)], 1, group=dist.group.WORLD)
    same(output, [[2], [11]][rank])


@covers("nn.functional.all_to_all")
def nn_all_to_all(api, rank):
    inputs = [floats(rank + 1), floats(rank + 10)]
    outputs = api([floats(0), floats(0)], inputs, group=dist.group.WORLD)
    same(outputs, [[[1], [2]], [[10], [11]]][rank])


@covers("nn.functional.all_to_all_single")
def nn_all_to_all_flat(api, rank):
    output = api(floats(0, 0), floats(rank + 1, rank + 10), group=dist.group.WORLD)
    same(output, [[1, 2], [10, 11]][rank])
