"""What is found by watching devices, replicas and samplers, and what must be left alone."""

import re
import textwrap

import pytest

PRELUDE = """\
import contextlib, os
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, DistributedSampler, Subset
dist.init_process_group("nccl")
rank, size, local = dist.get_rank(), dist.get_world_size(), int(os.environ["LOCAL_RANK"])
torch.manual_seed(0)
data, x = torch.randn(64, 2), torch.full((1, 2), rank + 1.0)
def make(lr=0.1, **options):
    model = DDP(nn.Linear(2, 1), **options)
    return model, torch.optim.SGD(model.parameters(), lr)
def fit(model, optimizer, batches):
    for batch in batches:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
def average(model):
    for parameter in model.parameters():
        dist.all_reduce(parameter.data, dist.ReduceOp.AVG)
"""


@pytest.fixture
def check(simulate):
    """Holds that the findings are those that `# ! rule` marks, and returns their messages."""

    def run(body, *flags, **options):
        source = PRELUDE + textwrap.dedent(body)
        marked = [
            (row, match[1])
            for row, line in enumerate(source.splitlines(), 1)
            if (match := re.search(r"# ! (\S+)$", line))
        ]
        result = simulate(source, *flags, **options)
        found = sorted((it["location"]["row"], it["name"], it["message"]) for it in result.findings)
        assert [each[:2] for each in found] == marked, (found, result.err)
        return [message for *_, message in found]

    return run


@pytest.mark.parametrize(
    "body",
    [
        "DDP(nn.Linear(2, 1).cuda())  # ! shared-device",
        "torch.cuda.set_device(0)  # ! shared-device",
        """
        torch.cuda.set_device(local)
        x.cuda()
        dist.all_reduce(x.to("cuda:0"))  # ! shared-device
        """,
        """
        x.to(local)
        dist.all_gather_object([None] * size, rank)  # ! shared-device
        """,
        """
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        x.cuda()  # ! shared-device
        """,
    ],
)
def test_ranks_on_one_device(check, body):
    assert check(body) == ["Ranks 0, 1 use the same device, GPU 0 of their node"]


def test_the_global_rank_is_no_device_on_a_second_node(check):
    messages = check("x.to(rank)  # ! missing-device", "--nodes", 2, ranks=4)
    assert messages == [
        "Ranks 2, 3 ask for GPUs 2, 3, but a node has 2 GPUs, numbered from 0: "
        "use the local rank, not the global one"
    ]


def test_a_device_that_the_script_has_hidden(check):
    (message,) = check("""
        os.environ["CUDA_VISIBLE_DEVICES"] = str(local)
        torch.cuda.set_device(local)  # ! missing-device
    """)
    assert message.startswith("Rank 1 asks for GPU 1, but `CUDA_VISIBLE_DEVICES`")


@pytest.mark.parametrize(
    "body",
    [
        """
        torch.ones(1, device="cuda:0")  # A stray tensor only costs memory.
        DDP(nn.Linear(2, 1).to(local), device_ids=[local])(x).sum().backward()
        """,
        """
        os.environ["CUDA_VISIBLE_DEVICES"] = str(4 + local)  # The node must have these.
        assert torch.cuda.device_count() == 1
        dist.all_reduce(x.cuda())
        """,
        """
        halves = nn.Linear(2, 2).to(2 * local), nn.Linear(2, 1).to(2 * local + 1)
        DDP(nn.Sequential(*halves))  # Model parallelism needs more GPUs than ranks.
        """,
    ],
)
def test_devices_that_are_fine(check, body):
    assert check(body, "--nodes", 2, ranks=4) == []


def test_one_rank_on_the_fake_backend_can_lack_its_device(check):
    flags = "--backend", "fake", "--rank", 9, "--nodes", 2
    assert check("torch.cuda.set_device(rank)  # ! missing-device", *flags, ranks=16)


def test_replicas_that_drift(check):
    messages = check("""
        model, optimizer = make()
        model.module(x).sum().backward()
        optimizer.step()  # ! replica-drift

        model, optimizer = make(lr=0.1 + rank)
        model(x).sum().backward()
        optimizer.step()  # ! replica-drift

        model, optimizer = make()
        if rank == 0:
            nn.init.zeros_(model.module.bias)
        model(x).sum().backward()  # ! replica-drift

        model, optimizer = make()
        for step in range(3):
            model(x).sum().backward()  # ! replica-drift
            if rank == 0:
                optimizer.step()

        model = DDP(nn.Linear(2, 1))  # ! replica-drift
        model.module(x).sum().backward()
        model.module.weight.data -= model.module.weight.grad

        late = nn.Linear(2, 1)
        late.bias.requires_grad_(False)
        model = DDP(late)
        late.bias.requires_grad_(True)
        optimizer = torch.optim.SGD(late.parameters(), 0.1)
        model(x).square().sum().backward()
        optimizer.step()  # ! replica-drift

        model, optimizer = make(lr=0.001)
        for step in range(70):
            model.module.weight.data *= 0.99
            with model.no_sync() if step == 40 else contextlib.nullcontext():
                model(x).sum().backward()
            optimizer.step()  # ! replica-drift
            optimizer.zero_grad()
    """)
    assert messages[0] == (
        "The DDP replicas drift apart: `weight` differs between ranks 0, 1 after step 1, "
        "whose gradients DDP did not average"
    )
    assert messages[1].endswith(
        "`weight` and other parameters differ between ranks 0, 1 after step 1"
    )
    assert messages[2].endswith("`bias` differs between ranks 0, 1 at backward pass 1")


def test_gradients_that_were_never_averaged(check):
    (message,) = check("""
        model, _ = make()
        model.module(x).sum().backward()  # ! replica-drift
    """)
    assert "the gradient of `weight` differs between ranks 0, 1" in message


def test_replicas_that_are_fine(check):
    assert not check("""
        from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, post_localSGD_hook

        model, optimizer = make()  # Accumulation, and then other weights to evaluate.
        model.register_comm_hook(None, default_hooks.fp16_compress_hook)
        for step in range(5):
            with contextlib.nullcontext() if step % 2 else model.no_sync():
                model(x).sum().backward()
            if step % 2:
                optimizer.step()
        if rank == 0:
            nn.init.zeros_(model.module.bias)

        model, optimizer = make()
        with model.join():
            fit(model, optimizer, [x] * (1 + rank))

        for period in (2, 37):  # Local SGD, which ends between two averagings.
            model, optimizer = make(lr=0.001)
            for step in range(1, period + 2):
                with model.no_sync():
                    fit(model, optimizer, [x])
                if step == period:
                    average(model)

        model, optimizer = make()
        state = post_localSGD_hook.PostLocalSGDState(None, None, 0, False)
        model.register_comm_hook(state, post_localSGD_hook.post_localSGD_hook)
        fit(model, optimizer, [x] * 2)

        network = nn.Linear(2, 1)  # A moving average that only one rank keeps up.
        network.mean = nn.Parameter(torch.zeros(1), requires_grad=False)
        model = DDP(network)
        for step in range(2):
            network.mean += rank == 0
            model(x).sum().backward()

        own = [dist.new_group([each]) for each in range(size)][rank]
        fit(*make(process_group=own), [x] * 2)

        model, _ = make()  # Gradients reduced by hand, beside a head that is each rank's own.
        head = nn.Linear(1, 1)
        optimizer = torch.optim.SGD([*model.parameters(), *head.parameters()], 0.1)
        head(model.module(x)).sum().backward()
        for parameter in model.parameters():
            dist.all_reduce(parameter.grad)
        optimizer.step()
    """)


def test_samplers_that_repeat_or_overlap(check):
    messages = check("""
        def train(loader, epochs=2, begin=lambda epoch: None):
            model, optimizer = make()
            for epoch in range(epochs):
                begin(epoch)
                fit(model, optimizer, loader)

        train(DataLoader(data, 16, sampler=DistributedSampler(data)))  # ! sampler-repeats
        stuck = DistributedSampler(data)  # ! sampler-repeats
        train(DataLoader(data, 32, sampler=stuck, num_workers=1), 2, lambda _: stuck.set_epoch(5))
        loader = DataLoader(data + rank, 32, shuffle=True)  # ! sampler-repeats
        train(loader, 2, lambda _: torch.manual_seed(rank))

        sampler = DistributedSampler(data, rank=0)  # ! sampler-overlap
        train(DataLoader(data, 16, sampler=sampler), 1)
        sampler = DistributedSampler(data, seed=rank)  # ! sampler-overlap
        train(DataLoader(data, 16, sampler=sampler), 1)
        sampler = DistributedSampler(data)  # ! sampler-overlap
        train(DataLoader(data, 16, sampler=sampler), 2, lambda it: sampler.set_epoch(2 * it + rank))
        torch.manual_seed(0)
        train(DataLoader(data, 32, shuffle=True), 1)  # ! sampler-overlap
        train(DataLoader(data, 32), 1)  # ! sampler-overlap

        class Own(torch.utils.data.Sampler):
            def __init__(self):
                self.shuffle, self.epoch = True, 0
            def set_epoch(self, epoch):
                self.epoch = epoch
            def __len__(self):
                return 32
            def __iter__(self):
                generator = torch.Generator().manual_seed(self.epoch)
                yield from torch.randperm(64, generator=generator)[rank::size].tolist()

        train(DataLoader(data, 16, sampler=Own()))  # ! sampler-repeats
        sampler = Own()
        train(DataLoader(data, 16, sampler=sampler), 2, sampler.set_epoch)
    """)
    assert "gives ranks 0, 1 one order in every epoch: its epoch stays 5" in messages[1]
    assert [message.rpartition(": ")[2] for message in messages[3:7]] == [
        "their samplers have the same `rank`, and only 1 of the 2 shards is read",
        "their samplers' seeds differ",
        "their samplers' epochs differ",
        "the sampler does not split the data by rank",
    ]


def test_samplers_that_know_only_their_node(check):
    body = """
        sampler = DistributedSampler(data, rank=local)  # ! sampler-overlap
        list(sampler)
        sampler = DistributedSampler(data, 2, local)  # ! sampler-overlap
        fit(*make(), DataLoader(data, 16, sampler=sampler))

        # Tensor parallelism: the ranks of a node share a shard.
        sampler = DistributedSampler(data, 2, rank // 2)
        across = [dist.new_group([each, each + 2]) for each in range(2)][local]
        fit(*make(process_group=across), DataLoader(data, 16, sampler=sampler))
    """
    first, second = check(body, "--nodes", 2, ranks=4)
    assert first.startswith("Ranks 0, 2 get the same samples")
    assert second.endswith("the sampler splits them within a node only")


def test_samplers_that_are_fine(check):
    assert not check("""
        model, optimizer = make()
        padded = data[:33]
        train = DataLoader(padded, 8, sampler=DistributedSampler(padded))
        valid = DataLoader(data, 16, sampler=DistributedSampler(data))
        whole = DataLoader(data, 16)
        ordered = DataLoader(data, 16, sampler=DistributedSampler(data, shuffle=False))
        own = DataLoader(Subset(data, range(rank, 64, size)), 16, shuffle=True)
        tiny = DataLoader(data[:2], sampler=DistributedSampler(data[:2]))
        for epoch in range(3):
            if rank == 0:
                next(iter(train))
            train.sampler.set_epoch(epoch)
            tiny.sampler.set_epoch(epoch)
            for loader in (train, train, ordered, own, tiny):
                fit(model, optimizer, loader)
            anew = DistributedSampler(data, seed=epoch)
            fit(model, optimizer, DataLoader(data, 16, sampler=anew))
            for batch in (*valid, *whole):
                with torch.no_grad():
                    model(batch)
            for index, batch in enumerate(valid):
                if index:
                    break
            fit(model, optimizer, [x] * 2)

        once = DataLoader(data, 16, sampler=DistributedSampler(data))
        for trial in range(2):
            fit(*make(), once)

        # The first model is fed the same noise on each rank, but the data is each rank's own.
        model, optimizer = make()
        for batch in DataLoader(data + rank, 32):
            model(data).sum().backward()
    """)


@pytest.mark.parametrize(
    "step",
    [
        "fit(model, optimizer, [x])",
        "model(x).sum().backward()\n    scaler.step(optimizer)\n    scaler.update()",
        "with model.no_sync():\n        model(x).sum().backward()\n    fit(model, optimizer, [x])",
    ],
)
def test_max_steps_ends_an_endless_loop(simulate, step):
    source = f"""{PRELUDE}
model, optimizer = make()
scaler = torch.amp.GradScaler(enabled=False)
while True:
    {step}
    print("stepped")
"""
    run = simulate(source, "--max-steps", 3)
    assert (run.code, run.findings, run.err.count("stepped")) == (0, [], 6)
    assert "Stopped after 3 steps" in run.err


def test_a_script_that_spawns_a_rank_for_each_gpu(simulate):
    run = simulate("""
        import torch
        import torch.distributed as dist

        def work(gpu, count):
            dist.init_process_group("nccl", "tcp://localhost:1", rank=gpu, world_size=count)
            torch.cuda.set_device(gpu)
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).cuda())
            while True:  # With no optimizer, each backward pass is a step.
                model(torch.ones(1).cuda()).backward()
                print("on", model.device)

        if __name__ == "__main__":
            count = torch.cuda.device_count()
            torch.multiprocessing.spawn(work, (count,), count)
        """, "--max-steps", 2, ranks=3)  # fmt: skip
    assert run.findings == []
    assert sorted(re.findall(r"on cuda:(\d)", run.err)) == list("001122")


def test_the_gpus_of_a_node_can_be_stated(check):
    body = """
        assert torch.cuda.device_count() == 3
        x.to(2 * local)
        x.to(2 * local + 1)  # ! missing-device
    """
    (message,) = check(body, "--gpus-per-node", 3)
    assert message.startswith("Rank 1 asks for GPU 3, but a node has 3 GPUs")


@pytest.mark.parametrize(
    "body",
    [
        "torch.set_default_device(local)\nx = torch.ones(1)\ntorch.set_default_device(None)",
        "with torch.device('meta'):\n    x = x.to(local)",
    ],
)
def test_a_default_device_ends_though_the_first_gpu_tensor_is_made_under_it(check, body):
    assert not check(f"{body}\nassert (x + 1).is_cuda and torch.ones(1).is_cpu")


def test_a_checkpoint_hides_no_drift(check):
    assert check("""
        def reload(model):
            dist.barrier()
            if rank == 0:
                torch.save(model.state_dict(), "last.pt")
            dist.barrier()
            model.load_state_dict(torch.load("last.pt"))

        model, optimizer = make(lr=0.1 + rank)
        model(x).sum().backward()
        optimizer.step()  # ! replica-drift
        reload(model)

        model, optimizer = make()  # Local SGD, averaged through its state and then saved.
        with model.no_sync():
            fit(model, optimizer, [x])
        state = {name: value / size for name, value in model.state_dict().items()}
        for value in state.values():
            dist.all_reduce(value)
        model.load_state_dict(state)
        reload(model)
    """)


def test_a_stream_that_is_not_split(check):
    (message,) = check("""
        class Stream(torch.utils.data.IterableDataset):
            def __init__(self, rows):
                self.rows = rows
            def __iter__(self):
                return iter(self.rows)

        model, optimizer = make()
        fit(model, optimizer, DataLoader(Stream(data[rank::size]), 16))
        for batch in DataLoader(Stream(data), 32):  # ! sampler-overlap
            fit(model, optimizer, [batch])
    """)
    assert message.endswith("the loader does not split the data by rank")


def test_a_tensor_in_flight(check):
    messages = check("""
        torch.set_default_device("cpu")
        work = dist.all_reduce(x, async_op=True)
        x.tolist()  # ! used-before-wait
        work.wait()
        torch.set_default_device(None)

        work = dist.all_gather(parts := [x + 1, x + 2], x, async_op=True)
        x.sum()
        x += 1  # ! used-before-wait
        work.wait()

        grid = torch.zeros(4, 2)  # A halo exchange, which works on the other rows meanwhile.
        works = dist.irecv(grid[0], 1 - rank), dist.isend(grid[1], 1 - rank)
        grid[2:] = grid[2:] + grid[1]
        grid[torch.tensor([3])].to(grid), torch.empty_like(grid), grid.detach().float().view(-1)
        grid[2].copy_(grid[0])  # ! used-before-wait
        for work in works:
            work.wait()

        work = dist.broadcast(x, 0, async_op=True)
        if rank == 0:
            x.sum()
        work.wait()
    """)
    assert messages[:2] == [
        "Ranks 0, 1 read a tensor of `all_reduce` before its `wait`",
        "Ranks 0, 1 change a tensor of `all_gather` before its `wait`",
    ]


def test_max_steps_hides_no_skipped_batch(check):
    body = """
        model, optimizer = make()
        for index, batch in enumerate(DataLoader(data + rank)):  # ! ranks-out-of-step
            if (rank, index) != (1, 1):
                fit(model, optimizer, [batch])
    """
    (message,) = check(body, "--max-steps", 3)
    assert message.startswith("Rank 1 has drawn 1 more of this loader's batches than rank 0")


@pytest.mark.parametrize(
    ("loop", "ending", "mark"),
    [
        ("for batch in loader", "if step >= 5: break", ""),
        ("for batch in loader", "if step >= 5000: break", "  # ! ranks-out-of-step"),
        ("for batch in loader", "if drawn >= 6: break", "  # ! ranks-out-of-step"),
        ("for batch in cycle(loader)", "if step + 1 > 5000: break", ""),
    ],
)
def test_a_loop_that_ends_by_its_count_of_steps(check, loop, ending, mark):
    body = f"""
        from itertools import cycle
        model, optimizer = make()
        loader, step, drawn = DataLoader(data + rank), 0, 0
        {loop}:{mark}
            drawn += 1
            if (rank, drawn) != (1, 2):
                fit(model, optimizer, [batch])
                step += 1
            {ending}
    """
    assert len(check(body, "--max-steps", 3)) == bool(mark)


@pytest.mark.parametrize(
    ("trained", "loss", "mark"),
    [
        ("both", "queries @ torch.cat(parts).T", "  # ! gradient-lost"),
        ("student", "queries @ torch.cat(parts).T", ""),
        ("both", "queries @ torch.cat(parts).detach().T", ""),
        ("both", "queries * torch.cat(parts).argmax()", ""),
        ("both", "queries @ torch.cat([*parts, keys]).T", ""),
        ("both", "queries @ torch.cat(parts).T if step != 1 else keys", ""),
    ],
)
def test_a_gather_on_the_way_to_the_loss(check, trained, loss, mark):
    body = f"""
        student, other = both = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
        optimizer = torch.optim.SGD({trained}.parameters())
        for step in range(9):
            queries, keys = student(x), other(x)
            parts = [torch.empty_like(keys) for _ in range(size)]
            dist.all_gather(parts, keys.clone()){mark}
            ({loss}).sum().backward()
            optimizer.step()
            both.zero_grad()
    """
    check(body, "--max-steps", 3)


def test_forward_passes_that_share_a_backward_pass_are_no_skip(check):
    body = """
        model, optimizer = make()
        while True:
            sum(model(x).sum() for _ in range(1 + rank)).backward()
            optimizer.step()
    """
    assert not check(body, "--max-steps", 2)


@pytest.mark.parametrize(
    ("loop", "turns"),
    [
        ("while True:\n    dist.all_gather_object([None] * size, rank)", 3),
        ("for _ in torch.utils.data.DataLoader(range(9)):\n    dist.barrier()", 3),
        (
            "torch.optim.SGD([x := torch.ones(1, requires_grad=True)])\n"
            "for _ in range(9):\n    x.backward()",
            3,
        ),
        ("later = torch.optim.SGD\nfor _ in range(9):\n    dist.barrier()", 9),
    ],
)
def test_max_steps_with_no_step_of_an_optimizer(on_ranks, loop, turns):
    run = on_ranks(f"{loop}\n    print('turned')", "--max-steps", 3)
    assert (run.findings, run.err.count("turned")) == ([], 2 * turns)
