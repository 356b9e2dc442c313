"""Idioms that need no ranks to run. A line that ends in `# CDLnnn` has that finding."""

import re
import textwrap

import pytest

HEAD = """
import os, sys, time, random, functools, contextlib, torch, torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
rank, size = dist.get_rank(), dist.get_world_size()
"""

CASES = {
    "a skipped batch is no step": """
        model = DDP(net)
        def steps(batches):
            step = 0
            while step < 100:
                loss = model(next(batches))
                if not loss.isfinite():
                    continue
                loss.backward()
                step += 1
        def turns(batches):
            turn = 0
            while True:
                turn += 1
                loss = model(next(batches))
                if not loss.isfinite():
                    continue  # CDL204
                loss.backward()
                if turn > 100:
                    break
        def all_of(batches):
            while True:
                try:
                    loss = model(next(batches))
                except StopIteration:
                    break
                if not loss.isfinite():
                    continue  # CDL204
                loss.backward()
    """,
    "torch sorts a group's ranks": "dist.new_group([0, 1] if rank else [1, 0])",
    "unless told not to": "dist.new_group([0, 1] if rank else [1, 0], sort_ranks=False)  # CDL210",
    "a monitored barrier is another call": """
        if rank == 0:
            dist.monitored_barrier()  # CDL206
        else:
            dist.barrier()
    """,
    "two forms of one gather": """
        if rank == 0:
            dist.all_gather(parts, x)
        else:
            dist.all_gather_single(whole, x)
    """,
    "a mesh of some ranks": """
        from torch.distributed.fsdp import fully_shard
        from torch.distributed.tensor import distribute_tensor
        mesh = dist.DeviceMesh("cuda", [0, 1])
        if rank < 2:
            DDP(other, device_mesh=mesh)
            distribute_tensor(x, mesh).full_tensor()
            model = fully_shard(net, mesh=mesh)
            model(x).backward()
    """,
    "a whole mesh, and a slice of it": """
        from torch.distributed.tensor import distribute_tensor
        mesh = dist.init_device_mesh("cuda", (2, 4), mesh_dim_names=("pp", "tp"))
        whole, part = distribute_tensor(x, mesh), distribute_tensor(x, mesh["tp"])
        if rank < 4:
            part.full_tensor()
        if rank < 4:
            whole.full_tensor()  # CDL202
        if rank == 0:
            part.full_tensor()  # CDL202
    """,
    "uneven steps on a slice of a mesh": """
        from torch.distributed.fsdp import fully_shard
        model = fully_shard(net, mesh=mesh["dp"])
        for step in range(rank + 1):  # CDL205
            model(x).backward()
    """,
    "short circuit": "rank == 0 and dist.barrier()  # CDL201",
    "conditional expression": "x = dist.barrier() if rank else None  # CDL201",
    "under a further test": "if rank == 0 and step % 9 == 0:\n    dist.barrier()  # CDL201",
    "may hold on every rank": "if rank == 0 or sharded:\n    dist.barrier()",
    "flag that may hold on every rank": """
        def f(sharded):
            saves = True if sharded else rank == 0
            if saves:
                dist.barrier()
    """,
    "a root that is not known": "if rank == root:\n    dist.barrier()  # CDL201",
    "each rank in turn": """
        for turn in range(size):
            if turn == rank:
                dist.broadcast(x, turn)
            else:
                dist.broadcast(y, turn)
    """,
    "object that only rank 0 has": """
        writer = Writer() if rank == 0 else None
        if writer is not None:
            dist.all_reduce(x)  # CDL201
    """,
    "a program for two ranks": """
        if rank == 0:
            dist.barrier()
        elif rank == 1:
            dist.barrier()
    """,
    "one call too many": """
        if rank == 0:
            dist.all_reduce(x)
            dist.all_reduce(y)  # CDL201
        else:
            dist.all_reduce(x)
    """,
    "alternatives on one side": """
        if rank == 0:
            if cached:
                dist.broadcast(x, 0)
            else:
                dist.broadcast(y, 0)
        else:
            dist.broadcast(z, 0)
    """,
    "the other side is out of sight": """
        if rank == 0:
            dist.broadcast(x, 0)
        else:
            comm.bcast(x)
    """,
    "halves in two functions": """
        def wait():
            if rank != 0:
                dist.barrier()
        def release():
            if rank == 0:
                dist.barrier()
        def main():
            wait()
            release()
    """,
    "only one half is called": """
        def release():
            if rank == 0:
                dist.barrier()  # CDL201
        release()
    """,
    "a caller turns it off": """
        def score(x, sync=True):
            if sync:
                dist.all_reduce(x)
        if rank == 0:
            score(x, sync=False)
    """,
    "a guard that is passed in": """
        def save(is_main):
            if is_main:
                dist.barrier()  # CDL201
        save(rank == 0)
    """,
    "a failure ends the job": """
        if rank == 0 and bad:
            sys.exit(1)
        if rank > 5:
            raise OSError
        dist.barrier()
    """,
    "a clean exit": "if rank != 0:\n    sys.exit(0)  # CDL203\ndist.barrier()",
    "an exit with nothing after it": """
        dist.barrier()
        if rank != 0:
            sys.exit()
        dist.destroy_process_group()
    """,
    "decided in another method": """
        class Trainer:
            def __init__(self):
                self.stop = False
            def check(self):
                if dist.get_rank() == 0:
                    self.stop = worse()
            def fit(self):
                for _ in range(9):
                    dist.barrier()
                    self.check()
                    if self.stop:
                        break  # CDL203
    """,
    "made uniform by a helper": """
        def agree(flag):
            dist.all_reduce(flag.view(-1))
        model = DDP(net)
        for batch in batches:
            loss = model(batch)
            bad = loss.isnan().float()
            if distributed:
                agree(bad)
            if bad:
                continue
            loss.backward()
    """,
    "made uniform by a helper out of sight": """
        flag = torch.tensor(rank)
        comm.allreduce(flag)
        if flag:
            dist.barrier()
    """,
    "a device is not data": """
        x = torch.ones(2, device=rank % 4).to(rank % 4)
        if x.sum() > 0:
            dist.barrier()
    """,
    "nor is a shape": """
        out = DDP(net)(x)
        if out.shape[0] > 1 and out is not None:
            dist.barrier()
    """,
    "the clock": """
        start = time.time()
        while time.time() - start < 9:  # CDL205
            dist.barrier()
    """,
    "unseeded draw": "if random.random() < 0.5:\n    dist.barrier()  # CDL204",
    "seeded draw": "random.seed(0)\nif random.random() < 0.5:\n    dist.barrier()",
    "no_sync": """
        model = DDP(net)
        if rank == 0:
            with model.no_sync():
                model(x).backward()
    """,
    "DDP without buffers": "model = DDP(torch.nn.Linear(1, 1))\nif rank == 0:\n    model(x)",
    "DDP that does not broadcast them": """
        model = DDP(torch.nn.BatchNorm1d(1), broadcast_buffers=False)
        if rank == 0:
            loss = model(x)
            loss.backward()  # CDL202
    """,
    "an even shard": "for x in torch.ones(8)[rank::size]:\n    dist.all_reduce(x)",
    "a checked shard": """
        assert len(data) % size == 0
        for x in data[rank::size]:
            dist.barrier()
    """,
    "dealt by index": """
        for index, x in enumerate(data):  # CDL205
            if index % size != rank:
                continue
            dist.all_reduce(x)
    """,
    "a set of numbers": "for n in set(range(4)):\n    dist.all_reduce(x[n])",
    "inside a leader-first block": """
        @contextlib.contextmanager
        def first():
            if rank:
                dist.barrier()
            yield
            if not rank:
                dist.barrier()
        with first():
            dist.all_reduce(x)  # CDL206
    """,
    "different operators": """
        op = dist.ReduceOp.MAX if rank == 0 else dist.ReduceOp.SUM
        dist.all_reduce(x, op)  # CDL207
    """,
    "different types": """
        x = torch.ones(1, dtype=torch.long) if rank == 0 else torch.ones(1, dtype=torch.float)
        dist.broadcast(x, 0)  # CDL207
    """,
    "a list sized for each rank": """
        parts = [torch.empty(n) for n in sizes]
        dist.all_gather(parts, torch.ones(rank + 1))
    """,
    "a member is missing from a subgroup": """
        pair = dist.new_group([0, 1])
        if rank == 0:
            dist.barrier(pair)  # CDL201
    """,
    "a subgroup that is not known": """
        g = dist.new_group(pick())
        if rank == 0:
            dist.barrier(g)
    """,
    "a group that may be the default one": """
        def average(x, state):
            dist.all_reduce(x, group=state.group if state.group else dist.group.WORLD)
        if rank == 0:
            average(x, state)  # CDL201
    """,
    "a pipeline": """
        if rank > 0:
            dist.recv(x, rank - 1)
        if rank < size - 1:
            dist.send(x, rank + 1)
    """,
    "nobody receives": "if rank == 0:\n    dist.send(x, 1)  # CDL209",
    "a barrier between send and receive": """
        if rank == 0:
            dist.send(x, 1)  # CDL209
        dist.barrier()
        if rank == 1:
            dist.recv(x, 0)
    """,
    "a device within the node": "torch.cuda.set_device(rank % torch.cuda.device_count())",
    "Accelerate": """
        from accelerate import Accelerator
        accelerator = Accelerator()
        model, loader = accelerator.prepare(net, data)
        with accelerator.main_process_first():
            prepare()
        for batch in loader:
            loss = model(batch).loss
            if loss.isnan():
                continue  # CDL204
            accelerator.backward(loss)
        if accelerator.is_main_process:
            accelerator.gather(loss)  # CDL202
    """,
    "Lightning": """
        import lightning as L
        from lightning.pytorch.utilities import rank_zero_only
        class Net(L.LightningModule):
            def on_validation_epoch_end(self):
                if self.trainer.is_global_zero:
                    self.log("a", 1)
                    self.log("b", 1, sync_dist=True, rank_zero_only=True)
                    self.log("c", 1, sync_dist=True)  # CDL202
            @rank_zero_only
            def report(self):
                self.all_gather(1)  # CDL202
        class Saver(L.Callback):
            def on_train_end(self, trainer, pl_module):
                if trainer.global_rank == 0:
                    trainer.save_checkpoint("a")  # CDL202
    """,
    "torchmetrics": """
        import torchmetrics
        shared = torchmetrics.MeanMetric()
        own = torchmetrics.MeanMetric(sync_on_compute=False)
        if rank == 0:
            own.compute()
            shared.compute()  # CDL202
    """,
    "DeepSpeed": """
        import deepspeed
        engine, *_ = deepspeed.initialize(model=net)
        if engine.global_rank == 0:
            engine.save_checkpoint("a")  # CDL202
    """,
    "a device by a constant modulus": "torch.cuda.set_device(rank % 8)",
    "the length is sent first": """
        own = data[rank]
        kept = own[own > 0]
        count = torch.tensor(len(kept))
        dist.broadcast(count, 0)
        if rank != 0:
            kept = torch.empty(int(count))
        dist.broadcast(kept, 0)
    """,
    "padded by concatenation": """
        own = torch.ones(rank + 1)
        own = torch.cat([own, torch.zeros(longest - len(own))])
        dist.all_gather([torch.empty_like(own) for _ in range(size)], own)
    """,
    "each rank is the source in turn": """
        for turn in range(size):
            if turn == rank:
                dist.broadcast(torch.ones(rank + 1), rank)
            else:
                dist.broadcast(torch.empty(turn + 1), turn)
    """,
    "validation that is not sharded": """
        model = DDP(net)
        for x in torch.utils.data.DataLoader(data):
            if model(x) > 1:
                break
            dist.barrier()
    """,
    "ranks agree on when to stop": """
        for x in data[rank::size]:
            dist.all_reduce(stop)
            if stop:
                break
    """,
    "meters made on demand": """
        import collections
        class Meter:
            def sync(self): dist.barrier()
        meters = collections.defaultdict(Meter)
        if rank == 0:
            for meter in meters.values():
                meter.sync()  # CDL201
    """,
    "a stopper that only rank 0 feeds": """
        class Stopper:
            stop = False
            def update(self, worse):
                if worse:
                    self.stop = True
        stopper = Stopper()
        while True:
            dist.barrier()
            if rank == 0:
                stopper.update(score())
            if stopper.stop:
                break  # CDL203
    """,
    "a rank in a dict": "c = {'rank': rank}\nif c.get('rank') == 0:\n    dist.barrier()  # CDL201",
    "groups given by position": """
        from torch.distributed.fsdp import FullyShardedDataParallel
        from torch.distributed.optim import ZeroRedundancyOptimizer
        pair = dist.new_group([0, 1])
        normed = torch.nn.SyncBatchNorm.convert_sync_batchnorm(net, pair)
        if rank < 2:
            normed(x)
            FullyShardedDataParallel(net, pair)(x)
            ZeroRedundancyOptimizer(net.parameters(), torch.optim.Adam, pair).step()
    """,
    "calls that are told not to communicate": """
        from torch.distributed.tensor import distribute_tensor
        if rank == 0:
            DDP(net, init_sync=False)
            distribute_tensor(x, mesh, src_data_rank=None)
    """,
    "a source that is rank 0": """
        from torch.distributed.tensor import distribute_tensor
        if rank == 0:
            distribute_tensor(x, mesh, src_data_rank=0)  # CDL202
    """,
    "a decision that arrives in a keyword's tensor": """
        flag = torch.tensor([rank])
        dist.scatter(tensor=flag, scatter_list=parts, src=0)
        if flag.item() == 0:
            dist.barrier()
    """,
    "None for the default root": "dist.gather(x, parts, dst=None if rank else 0)",
    "a root for each rank": "dist.gather_single(x, whole, rank)  # CDL207",
    "a root within the group": "dist.broadcast(x, group_src=rank)  # CDL207",
    "one root under two names": """
        if rank:
            dist.broadcast(x, group_src=1)
        else:
            dist.broadcast(x, src=1)
    """,
    "one collective under two names": """
        if rank:
            dist.all_gather_single(whole, x)
        else:
            dist.all_gather_into_tensor(whole, x)
    """,
    "rank 0 takes either way": """
        def f(cached):
            if rank == 0 and cached:
                for each in parts:
                    dist.broadcast(each, 0)
            else:
                for each in parts:
                    dist.broadcast(each, 0)
            if rank == 0:
                dist.broadcast(x, 0)  # CDL201
    """,
    "a leader that is the first rank or the last": """
        def in_turn(pipelined):
            leads = rank == size - 1 if pipelined else rank == 0
            if not leads:
                dist.barrier()
            prepare()
            if leads:
                dist.barrier()
    """,
    "either way, with another collective": """
        if rank == 0 and cached:
            dist.broadcast(x, 0)  # CDL201
        else:
            dist.all_reduce(x)
    """,
    "shared only in a distributed job": """
        def share(items):
            if state.distributed_type in KINDS:
                dist.broadcast_object_list(items)
        def f():
            found = [rank == 0]
            share(found)
            if found[0]:
                dist.all_reduce(x)
    """,
    "split by some": "if rank < 2:\n    dist.split_group(split_ranks=[[0, 1]])  # CDL210",
    "split in different ways": "dist.split_group(None, [[rank, 1]])  # CDL210",
    "split by all": "part = dist.split_group(split_ranks=[[0], [1]])",
    "split of a subgroup": """
        pair = dist.new_group([0, 1])
        if rank < 2:
            dist.split_group(pair, [[0], [1]])
        if rank % 2:
            dist.split_group(given, [[0], [1]])
    """,
    "mesh made by some": """
        if rank == 0:
            dist.init_device_mesh("cuda", (size,))
            dist.init_device_mesh("cuda", (2, size // 2))  # CDL202
    """,
    "a test runs on one node": "import pytest\ntorch.cuda.set_device(rank)",
    "a group of one for each": "own = dist.new_group([rank])",
    "groups from a cache": """
        def group_of(ranks):
            if ranks not in MADE:
                MADE[ranks] = dist.new_group(ranks)
            return MADE[ranks]
        own = group_of((0, 1)) if rank < 2 else group_of((2, 3))
    """,
    "left apart by a rank within a group": """
        def f(tensor_group, data_group):
            batches = iter(loader) if dist.get_rank(tensor_group) == 0 else None
            if batches is None:
                return
            dist.all_reduce(x, group=data_group)
        def g(tensor_group, data_group):
            reads = True if dist.get_rank(tensor_group) == 0 else False
            if reads:
                dist.all_reduce(x, group=data_group)
                dist.barrier()  # CDL201
    """,
    "a part of a part, in a group that is not known": """
        def f(group):
            if rank < 4:
                if rank == first_of(group):
                    dist.all_reduce(x, group=group)
    """,
    "a list is true by its length": """
        model = DDP(net)
        losses = [model(x) for x in batches]
        if ready and losses:
            dist.all_reduce(x)
        if losses[0]:
            dist.all_reduce(x)  # CDL204
    """,
    "switched off by its constructor": """
        class Meter:
            def __init__(self, sync=True):
                self.sync = sync
            def report(self):
                if self.sync:
                    dist.all_reduce(x)
        class Late(Meter):
            def start(self):
                self.sync = True
        if rank == 0:
            Meter(sync=False).report()
            Meter().report()  # CDL201
            Late(sync=False).report()  # CDL201
    """,
    "a world of one node": """
        local, gpus = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
        dist.init_process_group(rank=local, world_size=gpus)
        dist.init_process_group(rank=local, world_size=int(os.environ["LOCAL_WORLD_SIZE"]))
        dist.init_process_group(rank=local, world_size=size)  # CDL218
    """,
    "a flag, in a function that is called in many ways": (
        "def save(name, sync=True):\n    if sync:\n        dist.barrier()\n"
        + "".join(f"save('{n}')\n" for n in range(20))
        + "if rank == 0:\n    save('a', sync=False)\n    save('b')  # CDL201"
    ),
    "as many parts for each rank": """
        parts = torch.arange(len(data)).tensor_split(rounds * size)
        for part in parts[rank::size]:
            dist.barrier()
        for part in padded(data, multiple=size)[rank::size]:
            dist.barrier()
    """,
    "both of two ranks leave": """
        def f(failed):
            if rank == 0:
                if failed:
                    return
            elif rank == 1:
                if failed:
                    return
            dist.barrier()
    """,
    "one side of an exchange": """
        class Server:
            def receive(self):
                dist.recv(x, src=0)
    """,
    "partial": "wait = functools.partial(dist.barrier)\nif rank:\n    wait()  # CDL201",
    "values that double": "x = rank\n" + "x = (x, x)\n" * 80 + "def f(y): dist.barrier()\nf(x)",
    "recursion": """
        def f(n):
            dist.barrier()
            return f(n - 1) + g(n)
        def g(n): return f(n)
        f(rank)
    """,
    "a reduced tensor is also in a dict": """
        def f(x):
            model = DDP(net)
            loss = model(x).detach()
            stats = {"loss": loss}
            dist.all_reduce(loss)
            if stats["loss"] < 1:
                dist.barrier()
    """,
    "but its copy is not reduced": """
        def f(x):
            loss = DDP(net)(x)
            stats = {"own": loss.clone(), "all": loss}
            dist.all_reduce(loss)
            if stats["own"] < 1:
                dist.barrier()  # CDL204
    """,
    "reduced key by key": """
        def f(x):
            model = DDP(net)
            stats = {"loss": model(x)}
            for k in stats:
                dist.all_reduce(stats[k])
            if stats["loss"] < 1:
                dist.barrier()
    """,
    "reduced in a comprehension": """
        def f(x):
            model = DDP(net)
            loss, acc = model(x), model(x)
            [dist.all_reduce(t) for t in (loss, acc)]
            if loss < 1:
                dist.barrier()
    """,
    "reduced by map": """
        def f(xs):
            a, b = DDP(net)(xs), 1
            list(map(dist.all_reduce, [a]))
            if a > 1:
                dist.barrier()
    """,
    "reduced through an array's tensor": """
        def f(x):
            stats = DDP(net)(x).numpy()
            dist.all_reduce(torch.from_numpy(stats))
            if stats[0] > 1:
                dist.barrier()
    """,
    "its data is replaced": """
        def f(xs):
            loss = DDP(net)(xs)
            t = loss.clone()
            dist.all_reduce(t)
            loss.data = t
            if loss > 1:
                dist.barrier()
    """,
    "meters reduced in a loop": """
        class Meter:
            def __init__(self): self.sum = 0; self.n = 0
            def add(self, v): self.sum += v; self.n += 1
            def all_reduce(self):
                t = torch.tensor([self.sum, self.n])
                dist.all_reduce(t)
                self.sum, self.n = t.tolist()
            @property
            def avg(self): return self.sum / self.n
        def f(xs):
            model = DDP(net)
            meters = {"a": Meter(), "b": Meter()}
            for x in xs:
                meters["a"].add(model(x).item())
            for m in meters.values():
                m.all_reduce()
            if meters["a"].avg < 1:
                dist.barrier()
            a, b = Meter(), Meter()
            a.add(model(x).item())
            for m in (a, b):
                m.all_reduce()
            if a.avg < 1:
                dist.barrier()
    """,
    "a callback may share the flag": """
        class Stop:
            def on_end(self, trainer):
                if rank == 0 and check():
                    trainer.stop = True
        class Sync:
            def on_end(self, trainer):
                box = [trainer.stop]
                dist.broadcast_object_list(box)
                trainer.stop = box[0]
        class T:
            def __init__(self):
                self.stop = False
                self.cbs = [Stop(), Sync()]
            def fit(self):
                for e in range(9):
                    if rank == 0 and check():
                        self.stop = True
                    for cb in self.cbs:
                        cb.on_end(self)
                    if self.stop:
                        break
                    dist.barrier()
        T().fit()
    """,
    "a callback sets the leader's flag": """
        class S:
            def end(self, t):
                if check():
                    t.stop = True
        class T:
            def __init__(self):
                self.stop = False
                self.s = S()
                self.rank = dist.get_rank()
            def fit(self):
                for e in range(4):
                    dist.barrier()
                    if self.rank == 0:
                        self.s.end(self)
                    if self.stop:
                        break  # CDL203
        T().fit()
    """,
    "attributes shared through __dict__": """
        class T:
            def __init__(self): self.stop = False; self.step = 0
            def share(self):
                box = [self.__dict__.copy()]
                dist.broadcast_object_list(box)
                self.__dict__.update(box[0])
            def fit(self):
                for e in range(9):
                    if rank == 0 and check():
                        self.stop = True
                    self.share()
                    if self.stop:
                        break
    """,
    "attributes shared through vars": """
        def f(args):
            args.stop = False
            for e in range(9):
                if rank == 0 and check():
                    args.stop = True
                box = [vars(args)]
                dist.broadcast_object_list(box)
                vars(args).update(box[0])
                if args.stop:
                    break
    """,
    "a shard is cut": """
        def f(files):
            model = DDP(net)
            mine = files[rank::size]
            del mine[len(files) // size:]
            for x in mine:
                model(x).backward()
    """,
    "a shard is padded by append": """
        def f(files):
            model = DDP(net)
            mine = files[rank::size]
            most = math.ceil(len(files) / size)
            if len(mine) < most:
                mine.append(mine[0])
            for x in mine:
                model(x).backward()
    """,
    "a shard is padded by a sum": """
        def f(files):
            model = DDP(net)
            mine = files[rank::size]
            most = math.ceil(len(files) / size)
            mine += mine[: most - len(mine)]
            for x in mine:
                model(x).backward()
    """,
    "a shard only grows": """
        def f(files):
            mine = files[rank::size]
            print(len(mine))
            mine.append(extra)
            for x in mine:  # CDL205
                dist.barrier()
    """,
    "join on an ExitStack": """
        def f(files):
            model = DDP(net)
            with contextlib.ExitStack() as stack:
                stack.enter_context(model.join())
                for x in files[rank::size]:
                    model(x).backward()
    """,
    "no_sync on an ExitStack": """
        def f(xs):
            model = DDP(net)
            with contextlib.ExitStack() as stack:
                stack.enter_context(model.no_sync())
                for x in xs[rank::size]:
                    model(x).backward()
    """,
    "DDP's own switch is off": """
        def f(xs, last):
            model = DDP(net)
            model.require_backward_grad_sync = False
            for x in xs[rank::size]:
                model(x).backward()
            model.require_backward_grad_sync = True
            model(last).backward()
    """,
    "variables unpacked from a generator": """
        def f():
            r, local = (int(os.environ[k]) for k in ("RANK", "LOCAL_RANK"))
            torch.cuda.set_device(r)  # CDL219
    """,
    "variables gathered in a dict": """
        def f():
            env = {k: os.environ[k] for k in ("MASTER_ADDR", "RANK", "LOCAL_RANK")}
            torch.cuda.set_device(int(env["RANK"]))  # CDL219
    """,
    "a classmethod makes the settings": """
        from dataclasses import dataclass
        @dataclass
        class Env:
            rank: int
            local: int
            @classmethod
            def make(cls):
                return cls(int(os.environ["RANK"]), int(os.environ["LOCAL_RANK"]))
        env = Env.make()
        torch.cuda.set_device(env.rank)  # CDL219
    """,
    "a classmethod's arguments follow cls": """
        class Log:
            @classmethod
            def say(cls, who, sync=False):
                if sync:
                    dist.barrier()
        if rank == 0:
            Log.say(True)
    """,
    "only the leader resumes": """
        def f(path):
            start = 0
            if rank == 0 and os.path.exists(path):
                start = torch.load(path)["epoch"] + 1
            for epoch in range(start, 9):  # CDL205
                dist.barrier()
    """,
    "the leader shares where it resumes": """
        def f(path):
            start = 0
            if rank == 0:
                start = torch.load(path)["epoch"]
            t = torch.tensor(start)
            dist.broadcast(t, 0)
            for e in range(t.item(), 9):
                dist.barrier()
    """,
    "a stream of uneven shards": """
        from torch.utils.data import DataLoader, IterableDataset
        class Shards(IterableDataset):
            def __init__(self, files):
                self.files = files[rank::size]
            def __iter__(self):
                for f in self.files:
                    yield read(f)
        def f(files):
            for x in DataLoader(Shards(files)):  # CDL205
                dist.barrier()
    """,
    "a stream that shards as it goes": """
        from torch.utils.data import DataLoader, IterableDataset
        class Shards(IterableDataset):
            def __init__(self, files):
                self.files = files
            def __iter__(self):
                for f in self.files[rank::size]:
                    yield from read(f)
        def f(files):
            for x in DataLoader(Shards(files)):  # CDL205
                dist.barrier()
    """,
    "an endless stream": """
        from torch.utils.data import DataLoader, IterableDataset
        class S(IterableDataset):
            def __init__(self, files): self.files = files[rank::size]
            def __iter__(self):
                while True:
                    for f in self.files:
                        yield f
        def f(files):
            for x in DataLoader(S(files)):
                dist.barrier()
    """,
    "a stream that checks its shards": """
        from torch.utils.data import DataLoader, IterableDataset
        class S(IterableDataset):
            def __init__(self, files):
                assert len(files) % size == 0
                self.files = files
            def __iter__(self):
                for f in self.files[rank::size]:
                    yield f
        def f(files):
            for x in DataLoader(S(files)):
                dist.barrier()
    """,
    "a stream that counts its items": """
        from torch.utils.data import DataLoader, IterableDataset
        class S(IterableDataset):
            def __init__(self, files, steps): self.files, self.steps = files[rank::size], steps
            def __iter__(self):
                n = 0
                for f in self.files:
                    if n < self.steps:
                        yield f
                    n += 1
        def f(files):
            for x in DataLoader(S(files, 3)):
                dist.barrier()
    """,
    "a batch skipped for want of memory": """
        def f(xs):
            model = DDP(net)
            for x in xs:
                try:
                    model(x).backward()
                except torch.OutOfMemoryError:
                    continue  # CDL204
            for x in xs:
                try:
                    model(x).backward()
                except RuntimeError as error:
                    if "out of memory" in str(error):
                        continue  # CDL204
                    raise
    """,
    "a search for a size that fits": """
        def f(sizes):
            model = DDP(net)
            for n in sizes:
                try:
                    model(make(n)).backward()
                    break
                except torch.OutOfMemoryError:
                    continue
    """,
    "only a single process skips the batch": """
        def f(xs):
            model = DDP(net)
            for x in xs:
                try:
                    model(x).backward()
                except RuntimeError as e:
                    if "out of memory" in str(e) and size == 1:
                        continue
                    raise
    """,
    "a job of several raises the error": """
        def f(xs):
            model = DDP(net)
            for x in xs:
                try:
                    model(x).backward()
                except torch.OutOfMemoryError:
                    if dist.is_initialized():
                        raise
                    continue
    """,
    "full_tensor of an unknown value": """
        def f(model):
            if rank == 0:
                return {k: v.full_tensor() for k, v in model.state_dict().items()}  # CDL202
    """,
    "the project's own full_tensor": """
        class Sparse:
            def full_tensor(self): return 1
        def f(x):
            if rank == 0:
                x.full_tensor()
    """,
    "hundreds of branches": "if a == 0:\n    pass\n"
    + "".join(f"elif a == {n}:\n    dist.barrier()\n" for n in range(600))
    + "if rank == 0:\n    dist.all_reduce(x)  # CDL201",
    "calls that double": "def f0(): dist.barrier()\n"
    + "".join(f"def f{n + 1}(): f{n}(); f{n}()\n" for n in range(60))
    + "if rank == 0:\n    f5()  # CDL201",
}


def check(lint, text, **others):
    lines = enumerate(text.splitlines(), 1)
    expected = [(row, mark[1]) for row, line in lines if (mark := re.search(r"# (CDL\d+)$", line))]
    findings = lint({"main.py": text.encode(), **others}, "--select", "CDL20,CDL210,CDL218,CDL219")
    assert [(each["location"]["row"], each["code"]) for each in findings] == expected
    return findings


@pytest.mark.parametrize("code", CASES.values(), ids=CASES)
def test_idiom(lint, code):
    check(lint, HEAD + textwrap.dedent(code))


def test_a_finding_names_the_guard_the_ranks_and_the_path(lint):
    helpers = "import torch.distributed as d\ndef outer(): inner()\ndef inner(): d.barrier()"
    text = HEAD + "import util\nif rank != 0:\n    util.outer()  # CDL201"
    (finding,) = check(lint, text, **{"util.py": helpers})
    assert finding["message"].startswith("Every rank but 0 reaches `barrier`, under `rank != 0`")
    assert [(each["filename"], each["message"]) for each in finding["related"]] == [
        ("main.py", "Here every rank but 0 goes one way, and rank 0 the other"),
        ("util.py", "This calls `inner`"),
        ("util.py", "`barrier` is here"),
    ]


@pytest.mark.parametrize(
    ("launcher", "mark"),
    [
        ("import comm\ncomm.NODE = dist.new_group(peers)", ""),
        ("def start(group):\n    import comm as shared\n    shared.NODE = group", ""),
        ("import comm\nother.NODE = dist.new_group(peers)", "  # CDL219"),
    ],
    ids=["by name", "by an alias", "another object's"],
)
def test_a_placeholder_that_another_file_fills(lint, launcher, mark):
    comm = (
        "import torch.distributed as dist\nNODE = None\n"
        "def index(): return dist.get_rank() if NODE is None else dist.get_rank(NODE)"
    )
    text = f"{HEAD}import comm\ntorch.cuda.set_device(comm.index()){mark}"
    check(lint, text, **{"comm.py": comm, "launch.py": HEAD + launcher})


def test_a_long_file_is_run_near_its_collectives(lint):
    text = """
        from torch.distributed import broadcast as share
        def saves(): return dist.get_rank() == 0
        def inner(x): share(x, 0)
        def outer(x): inner(x)
        def save(x):
            if saves():
                outer(x)  # CDL201
    """
    check(lint, f"{HEAD}{textwrap.dedent(text)}{'#' * 30_000}")


def test_wrappers_from_the_config(lint):
    config = '[tool.codedag-lint.distributed]\n"ext.share" = "collective"\next.leads = "main"'
    text = "import ext\nif ext.leads():\n    ext.share(1)"
    check(lint, text)
    check(lint, f"{text}  # CDL201", **{"pyproject.toml": config})


def test_editing_a_helper_changes_the_cached_findings_of_its_users(tree, reported):
    helper = "import torch.distributed as dist\ndef report(): {}\n"
    main = f"{HEAD}from util import report\nif rank == 0:\n    report()\n"
    tree({"pyproject.toml": "", "main.py": main, "util.py": helper.format("print(1)")})
    assert reported() == []
    tree({"util.py": helper.format("dist.barrier()")})
    assert reported() == ["main.py:6:CDL201"]
