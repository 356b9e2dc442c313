"""Each collective and point-to-point call that gloo has, on four ranks."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.nn.functional as differentiable
from scenes import after, before, own, play, rank, scene, size
from torch.distributed.distributed_c10d import _coalescing_manager


def blanks(*shape, count=size):
    return [torch.zeros(shape) for _ in range(count)]


@scene
def dtypes():
    kinds = torch.bool, torch.int8, torch.float16, torch.bfloat16, torch.complex64
    tensors = [own(3, dtype=kind) for kind in kinds]
    for tensor in tensors:
        dist.all_reduce(tensor)
    return tensors


@scene
def odd_tensors():
    scalar, empty, turned = own(), own(0), own(2, 3).t()
    parameter = torch.nn.Parameter(own(2))
    for tensor in (scalar, empty, turned, parameter):
        dist.all_reduce(tensor)
    with torch.inference_mode():
        frozen = own(2)
        dist.broadcast(frozen, 1)
    gathered = blanks(3, 2)
    dist.all_gather(gathered, turned)
    return scalar, empty, turned, parameter, frozen, gathered


@scene
def sparse():
    tensor = torch.sparse_coo_tensor([[rank, 0]], own(2, 2), (size, 2))
    dist.all_reduce(tensor)
    return tensor


@scene
def large():
    tensor = own(1 << 20)
    dist.all_reduce(tensor)
    return tensor.double().sum()


@scene
def coalesced():
    reduced = [own(2), own(3)]
    dist.all_reduce_coalesced(reduced)
    gathered = [[torch.zeros(2), torch.zeros(3)] for _ in range(size)]
    dist.all_gather_coalesced(gathered, [own(2), own(3)])
    managed = [own(2), own(1)]
    with _coalescing_manager(async_ops=True) as manager:
        for tensor in managed:
            dist.all_reduce(tensor)
    manager.wait()
    wholes = blanks(2 * size, count=2)
    with _coalescing_manager():
        for whole in wholes:
            dist.all_gather_into_tensor(whole, own(2))
    return reduced, gathered, managed, wholes


@scene
def objects():
    everyone, at_root, scattered = [None] * size, [None] * size, [None]
    dist.all_gather_object(everyone, {"name": "x" * rank * 50})
    dist.gather_object("y" * rank, at_root if rank == 2 else None, dst=2)
    shared = [rank, "z" * rank]
    dist.broadcast_object_list(shared, src=3)
    dist.scatter_object_list(scattered, [[n] * n for n in range(size)] if rank == 1 else None, 1)
    letter = ["w" * rank, rank]
    if rank % 2:
        dist.send_object_list(letter, before)
    else:
        letter.append(dist.recv_object_list(letter, after))
    return everyone, at_root, shared, scattered, letter


@scene
def from_anyone():
    if rank:
        return dist.send(own(1), 0)
    letter = torch.zeros(1)
    return sorted((dist.recv(letter), letter.item()) for _ in range(size - 1))


@scene
def tags_out_of_order():
    first, second = blanks(1, count=2)
    works = [dist.isend(own(1) * tag, after, tag=tag) for tag in (1, 2)]
    dist.recv(second, before, tag=2)
    dist.recv(first, before, tag=1)
    for work in works:
        work.wait()
    return first, second


@scene
def batch():
    left, right = blanks(2, count=2)
    calls = [
        dist.P2POp(dist.isend, own(2), after),
        dist.P2POp(dist.irecv, left, before),
        dist.P2POp(dist.isend, -own(2), before),
        dist.P2POp(dist.irecv, right, after),
    ]
    for work in dist.batch_isend_irecv(calls):
        work.wait()
    return left, right


@scene
def handles():
    polled, timed = own(2), own(2)
    work = dist.all_reduce(polled, async_op=True)
    while not work.is_completed():
        time.sleep(0.001)
    dist.all_reduce(timed, async_op=True).wait(timedelta(minutes=5))
    future = dist.all_reduce(own(2), async_op=True).get_future()
    doubled = future.then(lambda done: done.value()[0] * 2).wait()
    futures = [dist.all_reduce(own(n), async_op=True).get_future() for n in (1, 2)]
    dist.barrier(async_op=True).wait()
    dist.monitored_barrier()
    return polled, timed, doubled, torch.futures.wait_all(futures)


@scene
def future_before_the_others_can_call():
    if rank == 1:
        dist.recv(torch.zeros(1), 0)
    future = dist.all_reduce(own(2), async_op=True).get_future()
    if rank == 0:
        dist.send(own(1), 1)
    return future.wait()


@scene
def dropped_handles_and_a_barrier():
    tensors = [own(1), own(2)]
    for tensor in tensors:
        dist.all_reduce(tensor, async_op=True)
    dist.barrier()
    return tensors


@scene
def groups_in_different_orders():
    groups = [dist.new_group(), dist.new_group()]
    tensors = [own(1), own(2)]
    order = (0, 1) if rank % 2 else (1, 0)
    for work in [dist.all_reduce(tensors[n], group=groups[n], async_op=True) for n in order]:
        work.wait()
    return tensors


@scene
def subgroups():
    half, _ = dist.new_subgroups(2)
    crossed, _ = dist.new_subgroups_by_enumeration([[0, 3], [1, 2]])
    some = dist.new_group([1, 3])
    tensors = [own(1) for _ in range(4)]
    dist.all_reduce(tensors[0], group=half)
    dist.broadcast(tensors[1], group=crossed, group_src=1)
    if rank == 3:
        dist.send(tensors[2], 1, group=some)
    elif rank == 1:
        tensors.append(dist.recv(tensors[2], group=some))
    dist.destroy_process_group(half)
    local = dist.new_group([rank % 2, rank % 2 + 2], use_local_synchronization=True)
    dist.all_reduce(tensors[3], group=local)
    return tensors, dist.get_rank(some), dist.get_backend(crossed), dist.get_backend_config()


@scene
def threads():
    groups, tensors = [dist.new_group(), dist.new_group()], [own(1), own(2)]
    mine = rank % 2

    def late():
        time.sleep(0.2)
        dist.all_reduce(tensors[mine], group=groups[mine])

    thread = threading.Thread(target=late)
    thread.start()
    dist.all_reduce(tensors[1 - mine], group=groups[1 - mine])
    thread.join()
    many = [own(1) for _ in range(20)]
    works = [dist.all_reduce(tensor, async_op=True) for tensor in many]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda work: work.wait(), reversed(works)))
    return tensors, many


@scene
def store():
    shared = dist.distributed_c10d._get_default_store()
    shared.set(f"greeting {rank}", "x" * rank)
    shared.add("count", rank)
    greeting = shared.get(f"greeting {after}").decode()
    dist.barrier()
    return greeting, shared.add("count", 0), shared.check(["nothing"])


@scene
def functional_calls():
    world = dist.group.WORLD
    results = [
        functional.all_reduce(own(2), "max", world),
        functional.all_reduce(own(2), "avg", world),
        functional.broadcast(own(2), 2, world),
        functional.all_gather_tensor(own(2, 2), 1, world),
        functional.reduce_scatter_tensor(own(size, 2), "sum", 0, world),
        functional.all_to_all_single(own(size), None, None, world),
        functional.permute_tensor(own(2), [1, 2, 3, 0], world),
        *functional.all_reduce_coalesced([own(1), own(2)], "sum", world),
        *functional.all_gather_into_tensor_coalesced([own(1), own(2)], world),
        *functional.reduce_scatter_tensor_coalesced([own(4), own(8)], "sum", [0, 0], world),
    ]
    return [result + 0 for result in results]


@scene
def gradients():
    world, grads = dist.group.WORLD, []
    for call in (
        differentiable.all_reduce,
        lambda x: torch.cat(differentiable.all_gather(x)),
        lambda x: differentiable.broadcast(x, 1),
        lambda x: differentiable.all_to_all_single(torch.zeros(size), x),
        lambda x: torch.cat(differentiable.all_to_all(blanks(1), x.chunk(size))),
        lambda x: functional.all_gather_tensor_autograd(x, 0, world),
        lambda x: functional.reduce_scatter_tensor_autograd(x, "sum", 0, world),
        lambda x: functional.all_to_all_single_autograd(x, None, None, world),
    ):
        leaf = own(size).requires_grad_()
        (call(leaf) * (rank + 1)).square().sum().backward()
        grads.append(leaf.grad)
    return grads


@scene
def methods_of_the_group():
    reduced, shared = own(2), own(2)
    dist.group.WORLD.allreduce([reduced]).wait()
    dist.group.WORLD.broadcast(shared, 1).wait()
    dist.group.WORLD.barrier().wait()
    return reduced, shared


play(__file__)
