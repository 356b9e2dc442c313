"""On two gloo ranks, a case goes wrong exactly if it is reported, and a fix puts it right."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

RULES = "CDL208,CDL211,CDL212,CDL213,CDL214,CDL215,CDL216,CDL217,CDL221,CDL222"
#: Each function returns whether it got what was intended. `rank + 1` sums to 3.
CASES = """
import time
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, DistributedSampler

def fixable_assigned(rank):
    t = torch.tensor(rank + 1.0)
    total = dist.all_reduce(t)
    return total == 3

def fixable_aliased(rank):
    parts = [torch.zeros(1)] * 2
    dist.all_gather(parts, torch.tensor([rank + 1.0]))
    return torch.cat(parts).tolist() == [1, 2]

def fixable_order(rank):
    loader = DataLoader(range(64), batch_size=32, sampler=DistributedSampler(range(64)))
    orders = set()
    for epoch in range(3):
        orders.add(tuple(tuple(batch.tolist()) for batch in loader))
    return len(orders) == 3

def fixable_removed(rank):
    t = torch.tensor(rank + 1.0)
    dist.all_reduce_multigpu([t])
    return t == 3

def read_before_the_wait(rank):
    t = torch.tensor(rank + 1.0)
    if rank:
        store.wait(["read"])
    work = dist.all_reduce(t, async_op=True)
    seen = t.item()
    store.set("read", "")
    work.wait()
    return seen == 3

def barrier_in_place_of_a_wait(rank):
    t = torch.tensor(rank + 1.0)
    time.sleep(0.1 * rank)
    dist.all_reduce(t, async_op=True)
    dist.barrier()
    return t == 3

def cast_to_its_own_dtype(rank):
    t = torch.tensor(rank + 1.0)
    dist.all_reduce(t.float().contiguous().cpu())
    return t == 3

def cast_to_another_dtype(rank):
    t = torch.tensor(rank + 1.0)
    dist.all_reduce(t.double())
    return t == 3

def column_made_contiguous(rank):
    t = torch.full((2, 2), rank + 1.0)
    dist.all_reduce(t[:, 0].contiguous())
    return t[0, 0] == 3

def row_made_contiguous(rank):
    t = torch.full((2, 2), rank + 1.0)
    dist.all_reduce(t[0].contiguous())
    return t[0, 0] == 3

def list_written_in_the_call(rank):
    name = str(rank)
    dist.broadcast_object_list([name], src=0)
    return name == "0"

def flat_buffer_for_a_matrix(rank):
    t = torch.ones(2, 3) if dist.get_rank() == 0 else torch.zeros(6)
    dist.broadcast(t, 0)
    return t.sum() == 6

def turned_matrix(rank):
    t = torch.zeros(2, 3) if dist.get_rank() == 0 else torch.zeros(3, 2)
    t[1, 0] = rank + 1
    dist.all_reduce(t)
    return t[1, 0] == 3

def gathered_activations(rank):
    x = torch.ones(1, requires_grad=True)
    scale = torch.ones(1, requires_grad=True)
    out = [torch.empty(1), torch.empty(1)]
    dist.all_gather(out, x * 2)
    (torch.cat(out) * scale).sum().backward()
    return x.grad is not None

def original_network(rank):
    net = torch.nn.Linear(1, 1, bias=False)
    wrapped = DDP(net)
    net(torch.tensor([rank + 1.0])).sum().backward()
    return wrapped.module.weight.grad == 1.5

def inner_model_beside_the_wrapper(rank):
    wrapped = DDP(torch.nn.Linear(1, 1, bias=False))
    x = torch.tensor([rank + 1.0])
    (wrapped(x) + wrapped.module(x)).sum().backward()
    return wrapped.module.weight.grad == 3

def accumulation_ends_in_the_wrapper(rank):
    wrapped = DDP(torch.nn.Linear(1, 1, bias=False))
    x = torch.tensor([rank + 1.0])
    wrapped.module(x).sum().backward()
    wrapped(x).sum().backward()
    return wrapped.module.weight.grad == 3
"""
RUNNER = """
import datetime, json, pathlib, runpy, signal, sys
import torch.distributed as dist

signal.alarm(300)
rank = int(sys.argv[1])
store = dist.FileStore("store", 2)
wait = datetime.timedelta(seconds=240)
dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=wait)
failed = []
for path in ("before.py", "main.py"):
    found = runpy.run_path(path, {"store": dist.PrefixStore(path, store)})
    for name in sys.argv[2:]:
        try:
            right = bool(found[name](rank))
        except AttributeError:
            right = False
        failed += [] if right else [f"{path}:{name}"]
pathlib.Path(f"{rank}.json").write_text(json.dumps(failed))
# Through the store, since a rank that closes its sockets can fail one that is still in a barrier.
store.set(f"done {rank}", "")
store.wait([f"done {1 - rank}"], wait)
dist.destroy_process_group()
"""


def test_findings_and_fixes_agree_with_gloo(lint, tree):
    source = CASES.lstrip()
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    rows = [finding["location"]["row"] for finding in lint(source, "--select", RULES)]
    reported = {f.name for f in functions if any(f.lineno <= row <= f.end_lineno for row in rows)}
    lint(source, "--select", RULES, "--fix", "--unsafe-fixes")
    tree({"before.py": source, "runner.py": RUNNER})

    loopback = "lo0" if sys.platform == "darwin" else "lo"
    variables = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    commands = [[sys.executable, "runner.py", r, *(f.name for f in functions)] for r in "01"]
    ranks = [subprocess.Popen(each, env=variables) for each in commands]
    try:
        for rank in ranks:
            rank.wait()
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()

    failed = {name for rank in "01" for name in json.loads(Path(f"{rank}.json").read_text())}
    assert failed == {
        *(f"before.py:{name}" for name in reported),
        *(f"main.py:{name}" for name in reported if not name.startswith("fixable")),
    }
