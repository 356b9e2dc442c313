"""The parts of torch that make collective calls for a script, on four ranks."""

from contextlib import nullcontext

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from scenes import own, play, rank, scene, size
from torch import nn
from torch.distributed import pipelining
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.algorithms.join import Join
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_model_state_dict,
    get_state_dict,
    set_model_state_dict,
    set_state_dict,
)
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 4))


def train(model, optimizer=None, steps=2, inputs=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.5)
    for _ in range(steps):
        optimizer.zero_grad()
        model(own(3, 4) / 8 if inputs is None else inputs).square().mean().backward()
        optimizer.step()
    return values(model)


def values(model):
    return [
        (each.full_tensor() if isinstance(each, DTensor) else each).sum()
        for each in model.parameters()
    ]


@scene
def ddp_with_buffers_and_small_buckets():
    torch.manual_seed(rank)
    layers = nn.Sequential(network(), nn.BatchNorm1d(4), nn.Linear(4, 2))
    model = DistributedDataParallel(layers, bucket_cap_mb=1e-4, gradient_as_bucket_view=True)
    return train(model, steps=3), layers[1].running_mean


@scene
def ddp_accumulating():
    model = DistributedDataParallel(network())
    for step in range(4):
        with nullcontext() if step % 2 else model.no_sync():
            model(own(3, 4) * step).mean().backward()
    return [each.grad for each in model.parameters()]


@scene
def ddp_join():
    results = []
    for options in ({}, {"divide_by_initial_world_size": False}):
        model = DistributedDataParallel(network())
        with model.join(**options):
            train(model, steps=1 + rank)
        results.append(values(model))
    return results


@scene
def ddp_with_unused_parameters():
    class Branches(nn.ModuleList):
        def forward(self, inputs):
            return self[rank % 2](inputs)

    branches = Branches([network() for _ in range(3)])
    unused = train(DistributedDataParallel(branches, find_unused_parameters=True))
    return unused, train(DistributedDataParallel(network(), static_graph=True), steps=3)


@scene
def ddp_with_another_group_in_its_backward():
    """Some ranks start the gradients' `all_reduce` before the other group's, and some after."""
    model, other = DistributedDataParallel(network()), dist.new_group()
    extra = own(1).requires_grad_()
    extra.register_hook(lambda grad: dist.all_reduce(grad, group=other))
    parts = [lambda: model(own(3, 4)).mean(), lambda: (extra * extra).sum()]
    sum(part() for part in (parts if rank % 2 else parts[::-1])).backward()
    return extra.grad, [each.grad for each in model.parameters()]


@scene
def ddp_with_sparse_gradients():
    model = DistributedDataParallel(nn.Embedding(10, 2, sparse=True))
    return train(model, torch.optim.SGD(model.parameters(), lr=0.1), inputs=own(2).long())


@scene
def ddp_hooks():
    def average(_state, bucket):
        future = dist.all_reduce(bucket.buffer(), async_op=True).get_future()
        return future.then(lambda done: done.value()[0] / size)

    power = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2, min_compression_rate=0.5)
    results = []
    for state, hook in (
        (None, average),
        (None, default_hooks.allreduce_hook),
        (power, powerSGD_hook.powerSGD_hook),
    ):
        model = DistributedDataParallel(network())
        model.register_comm_hook(state, hook)
        results.append(train(model, steps=3))
    return results


@scene
def zero_with_join():
    model = DistributedDataParallel(network())
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.05)
    with Join([model, optimizer]):
        train(model, optimizer, steps=1 + rank % 2)
    optimizer.consolidate_state_dict()
    return values(model)


def sharded(mesh):
    model = network()
    for module in (model[0], model[2], model):
        fully_shard(module, mesh=mesh)
    return model


@scene
def fsdp2():
    model = sharded(init_device_mesh("cpu", (size,)))
    trained = train(model)
    return trained, nn.utils.clip_grad_norm_(model.parameters(), 0.1).full_tensor()


@scene
def fsdp2_replicated_and_sharded():
    return train(sharded(init_device_mesh("cpu", (2, 2), mesh_dim_names=("copies", "shards"))))


@scene
def fsdp1():
    return train(FullyShardedDataParallel(network(), device_id=torch.device("cpu")))


@scene
def dtensor():
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("rows", "columns"))
    tensor = distribute_tensor(own(5, 6), mesh, [Shard(0), Shard(1)])
    moved = tensor.redistribute(placements=[Shard(1), Replicate()])
    summed = DTensor.from_local(own(2), mesh["columns"], [Partial()])
    return moved.to_local(), (tensor @ tensor.t()).full_tensor(), summed.full_tensor()


@scene
def tensor_parallel():
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    model = parallelize_module(network(), init_device_mesh("cpu", (size,)), plan)
    return train(model, inputs=torch.randn(3, 4))


@scene
def pipeline():
    layer = nn.Linear(4, 4)
    stage = pipelining.PipelineStage(layer, rank, size, torch.device("cpu"))
    schedule = pipelining.Schedule1F1B(stage, 4, loss_fn=nn.functional.mse_loss)
    inputs = [own(8, 4)] if rank == 0 else []
    schedule.step(*inputs, target=own(8, 4) if rank == size - 1 else None)
    return layer.weight.grad


@scene
def checkpoints():
    mesh = init_device_mesh("cpu", (size,))
    saved, loaded, late = sharded(mesh), sharded(mesh), sharded(mesh)
    optimizers = [torch.optim.Adam(model.parameters()) for model in (saved, loaded)]
    train(saved, optimizers[0])
    dcp.save(dict(zip("mo", get_state_dict(saved, optimizers[0]), strict=True)), checkpoint_id="a")
    state = dict(zip("mo", get_state_dict(loaded, optimizers[1]), strict=True))
    dcp.load(state, checkpoint_id="a")
    set_state_dict(loaded, optimizers[1], model_state_dict=state["m"], optim_state_dict=state["o"])

    saving = dcp.async_save(saved.state_dict(), checkpoint_id="b", process_group=dist.new_group())
    dist.barrier()
    saving.result()
    options = StateDictOptions(full_state_dict=True, cpu_offload=True, broadcast_from_rank0=True)
    set_model_state_dict(late, get_model_state_dict(saved, options=options), options=options)
    return values(saved), values(loaded), values(late)


play(__file__)
