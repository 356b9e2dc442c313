"""Templates for sharded tensors, models and checkpoints. They are read, never imported."""

import importlib

import torch
import torch.distributed as dist
from harness import floats, same, scratch
from markers import covers


@covers("checkpoint.save", "checkpoint.load")
def checkpoint(api, rank):
    import torch.distributed.checkpoint as dcp

    folder = scratch("checkpoint of api")
    dcp.save({f"from {rank}": floats(rank + 1)}, checkpoint_id=folder)
    state = {f"from {1 - rank}": floats(0)}
    dcp.load(state, checkpoint_id=folder)
    same(state[f"from {1 - rank}"], [2 - rank])


@covers("tensor.distribute_tensor")
def distribute(api, rank):
    from torch.distributed.tensor import Shard

    sharded = api(floats(rank + 1, rank + 10), dist.init_device_mesh("cpu", (2,)), [Shard(0)])
    same([sharded.to_local(), sharded.full_tensor()], [[[1], [10]][rank], [1, 10]])


@covers("tensor.parallel.parallelize_module")
def parallelize(api, rank):
    from torch.distributed.tensor.parallel import RowwiseParallel

    model = torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.ones_(model.weight)
    model = api(model, dist.init_device_mesh("cpu", (2,)), RowwiseParallel())
    same(model(floats(rank + 1).view(1, 1)), [[3]])


@covers("fsdp.fully_shard")
def shard(api, rank):
    importlib.import_module("torch.distributed.fsdp")
    model = torch.nn.Linear(1, 2, bias=False)
    api(model, mesh=dist.init_device_mesh("cpu", (2,)))
    model(floats(rank + 1)).sum().backward()
    same(model.weight.grad.full_tensor(), [[1.5], [1.5]])


@covers("optim.ZeroRedundancyOptimizer")
def zero(api, rank):
    importlib.import_module("torch.distributed.optim")
    parameters = [floats(1).requires_grad_(), floats(10).requires_grad_()]
    optimizer = api(parameters, torch.optim.SGD, lr=1.0)
    for parameter in parameters:
        parameter.grad = floats(rank + 1)
    optimizer.step()
    same(parameters, [[0], [8]])  # Each is stepped by one rank, with that rank's gradient.


@covers("torch.nn.parallel.DistributedDataParallel")
def replicate(api, rank):
    model = torch.nn.Linear(1, 1, bias=False)
    parallel = api(model)
    parallel(floats(rank + 1)).sum().backward()
    same(model.weight.grad, [[1.5]])
