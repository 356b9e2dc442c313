"""What a finding says, where it points, and what is no finding. `PRELUDE` has five lines."""

import pytest


def told(finding):
    return [(each["location"]["row"], each["message"]) for each in finding["related"]]


def test_a_deadlock_says_who_waits_for_whom(on_ranks):
    body = """
        def fetch():
            dist.recv(torch.ones(1), (rank + 1) % size)
        dist.all_reduce(torch.ones(1))
        fetch()
    """
    (finding,) = on_ranks(body, ranks=3).findings
    assert finding["message"] == (
        "Deadlock: rank 0 waits in `recv` for rank 1, rank 1 waits in `recv` for rank 2, "
        "and rank 2 waits in `recv` for rank 0"
    )
    assert (finding["code"], finding["filename"]) == ("CDL301", "main.py")
    assert finding["location"] == {"row": 8, "column": 5}
    assert (10, "`fetch` is called from here") in told(finding)
    assert (9, "The last call that matched: `all_reduce` on ranks 0-2") in told(finding)


def test_each_group_of_ranks_gets_its_line(on_ranks):
    body = """
        if rank < 3:
            dist.all_reduce(torch.ones(1))
        else:
            dist.broadcast(torch.ones(1), 0)
    """
    (finding,) = on_ranks(body, ranks=5).findings
    assert told(finding)[:2] == [
        (8, "Ranks 0-2 call `all_reduce`"),
        (10, "Ranks 3, 4 call `broadcast`"),
    ]


FAULTS = {
    "dtype": (
        "dist.all_reduce(torch.tensor([0, 0.5][rank]))",
        "CDL303",
        "rank 0 passes int64, but rank 1 passes float32",
    ),
    "turned": ("dist.all_reduce(torch.ones(2 + rank, 3 - rank))", "CDL303", "shape (3, 2)"),
    "splits": (
        "dist.all_to_all_single(torch.ones(3), torch.ones(3), [1, 2], [1, 2])",
        "CDL303",
        "Rank 1 sends shape (1,), but rank 0 expects shape (2,)",
    ),
    "letter": (
        "[dist.send, dist.recv][rank](torch.ones(2 - rank), 1 - rank)",
        "CDL303",
        "expects shape (1,)",
    ),
    "reduce op": (
        "dist.all_reduce(torch.ones(1), [dist.ReduceOp.SUM, dist.ReduceOp.MAX][rank])",
        "CDL304",
        "rank 1 uses `MAX`",
    ),
    "tags": (
        "[dist.send, dist.recv][rank](torch.ones(1), 1 - rank, tag=rank + 1)",
        "CDL301",
        "with tag 2",
    ),
    "crossed groups": (
        "dist.barrier([dist.new_group(), dist.new_group()][rank])",
        "CDL301",
        "rank 1 waits in `barrier` for rank 0",
    ),
    "key": ("dist.TCPStore('localhost', 1).get('ready')", "CDL301", "the key `ready`"),
    "exit": ("rank and sys.exit(); dist.barrier()", "CDL305", "Rank 1 has exited"),
    "exit at once": ("rank and os._exit(0); dist.barrier()", "CDL305", "Rank 1 has exited"),
    "exit code": ("sys.exit(3 * rank)", "CDL306", "Rank 1 fails with exit code 3"),
    "killed": ("rank and os.kill(os.getpid(), 9); dist.barrier()", "CDL306", "SIGKILL"),
    "no memory": ("rank and torch.empty(1 << 60); dist.barrier()", "CDL306", "RuntimeError"),
    "unknown reduction": (
        "dist.all_reduce(torch.zeros(1, dtype=torch.uint8).view(torch.bits8))",
        "CDL310",
        "`ReduceOp.SUM of bits8`",
    ),
    "read before the barrier": (
        "dist.all_reduce(x := torch.ones(1), async_op=True)\nx += 1\ndist.barrier()",
        "CDL308",
        "never wait for this `all_reduce`",
    ),
    "dropped on a GPU": (
        "dist.all_gather_into_tensor(torch.ones(2).to(rank), torch.ones(1).to(rank), None, True)",
        "CDL308",
        "never wait for this `all_gather_into_tensor`",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault(name, on_ranks):
    body, code, words = FAULTS[name]
    result = on_ranks(body)
    (finding,) = result.findings
    assert (result.code, finding["code"]) == (1, code)
    assert words in finding["message"]
    assert name == "killed" or finding["location"]["row"] == 6


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("rank=0, world_size=2", "Two processes join as rank 0"),
        ("rank=rank, world_size=3", "Nothing starts rank 2"),
        ("init_method=f'tcp://node:{rank + 1}', rank=rank, world_size=2", "rank 1 uses port 2"),
    ],
)
def test_ranks_that_cannot_meet(options, words, simulate):
    head = "import os, torch.distributed as dist\nrank = int(os.environ['RANK'])\n"
    (finding,) = simulate(f"{head}dist.init_process_group('nccl', {options})").findings
    assert words in finding["message"]


def test_a_segfault_is_shown_at_its_line(on_ranks):
    body = "import ctypes, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
    (finding,) = on_ranks(f"{body}rank and ctypes.string_at(0)\ndist.barrier()").findings
    assert (finding["message"], finding["location"]["row"]) == (
        "Rank 1 fails with signal SIGSEGV",
        8,
    )


@pytest.mark.parametrize("stall", ["while rank: pass", "time.sleep(1e6 * rank)"])
def test_a_stalled_rank_is_shown_with_its_stack(stall, on_ranks):
    (finding,) = on_ranks(f"def f():\n {stall}\nf()\ndist.barrier()", "--timeout", 2).findings
    assert (finding["name"], finding["location"]["row"]) == ("rank-stalled", 7)
    assert (8, "`f` is called from here") in told(finding)
    assert (9, "Rank 0 waits in `barrier` for rank 1") in told(finding)


def test_an_idle_pool_hides_no_deadlock(on_ranks):
    body = """
        from concurrent.futures import ThreadPoolExecutor
        (pool := ThreadPoolExecutor()).submit(int).result()
        dist.recv(torch.ones(1), 1 - rank)
    """
    assert on_ranks(body, "--timeout", 0).names == ["rank-deadlock"]


def test_an_unsupported_call_is_reported_though_it_is_caught(on_ranks):
    body = "from torch.distributed import rpc\ntry: rpc.init_rpc('a')\nexcept Exception: pass"
    assert on_ranks(body).names == ["unsupported-operation"]


def test_an_operator_of_a_later_torch_is_named(simulate, warm):
    source = """
        import torch, torch.distributed as dist
        from codedag_lint.simulator.internals import operators
        del operators._OPERATIONS["barrier"]
        dist.init_process_group("gloo")
        dist.barrier()
    """
    (finding,) = simulate(source).findings
    assert "`c10d::barrier`" in finding["message"]


def test_what_only_nccl_does(simulate):
    source = """
        import os, torch, torch.distributed as dist
        torch.cuda.set_device(rank := int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl", device_id=torch.device("cuda", rank))

        def own(count=1):
            return torch.full((count,), rank + 1.0, device="cuda")

        dist.all_reduce(synced := own(), async_op=True)
        torch.cuda.synchronize()
        first, last = own(), own()
        [dist.all_reduce(each, async_op=True) for each in (first, last)][-1].wait()
        dist.all_reduce(scaled := own(), dist._make_nccl_premul_sum(0.5))
        assert (synced, first, last, scaled) == (10, 10, 10, 5)
        dist.all_gather(uneven := [own(n + 1) for n in range(4)], own(rank + 1))
        assert torch.cat(uneven).sum() == 30
        dist.all_to_all(turned := [own() for _ in range(4)], [own() * n for n in range(4)])
        assert turned == [rank * n for n in (1, 2, 3, 4)]
        dist.all_reduce(half := own(), group=dist.split_group(split_ranks=[[0, 1], [2, 3]]))
        assert half == (3, 7)[rank // 2]
        dist.barrier(device_ids=[rank])
        dist.breakpoint()
        if rank:
            dist.shrink_group([0])
            dist.all_reduce(rest := own())
            assert (rest, dist.get_rank(), dist.get_backend()) == (9, rank - 1, "nccl")
    """
    assert simulate(source, ranks=4).findings == []


def test_a_process_may_take_another_rank_in_its_next_world(on_ranks):
    body = """
        dist.barrier()
        dist.destroy_process_group()
        dist.init_process_group("gloo", "tcp://node:1", rank=1 - rank, world_size=2)
        dist.broadcast(first := torch.tensor(rank), 0)
        assert first == 1
    """
    assert on_ranks(body).findings == []
