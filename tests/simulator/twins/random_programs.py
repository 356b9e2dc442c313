"""Seeded random programs of collectives. Every rank draws the same program."""

import random
from functools import partial

import torch
import torch.distributed as dist
from scenes import play, rank, scene, size

PROGRAMS, STEPS = 30, 8
FLOATS = torch.float32, torch.float64, torch.float16
INTEGERS = torch.uint8, torch.int8, torch.int32, torch.int64


class Step:
    """Each method starts one call, and gives its handles and the tensors that it defines."""

    def __init__(self, draw, members, group):
        self.members, self.size = members, len(members)
        self.me, self.root = members.index(rank), draw.choice(members)
        self.dtype = draw.choice(FLOATS + INTEGERS)
        self.shape = [draw.randint(1, 3) for _ in range(draw.randint(1, 3))]
        special = ["AVG"] if self.dtype in FLOATS else ["BAND", "BOR", "BXOR"]
        self.op = getattr(dist.ReduceOp, draw.choice(["SUM", "PRODUCT", "MIN", "MAX", *special]))
        self.rows = [[draw.randint(0, 2) for _ in members] for _ in members]
        self.shift = draw.randrange(1, self.size)
        self.options = {"group": group, "async_op": draw.random() < 0.5}
        self.values = torch.Generator().manual_seed(draw.getrandbits(30) + rank)

    def one(self, rows=None):
        shape = self.shape if rows is None else [rows, *self.shape[1:]]
        return torch.randint(-3, 6, shape, generator=self.values).to(self.dtype)

    def many(self):
        return [self.one() for _ in self.members]

    def all_reduce(self):
        return [dist.all_reduce(tensor := self.one(), self.op, **self.options)], tensor

    def reduce(self):
        work = dist.reduce(tensor := self.one(), self.root, self.op, **self.options)
        return [work], tensor if rank == self.root else None

    def broadcast(self):
        return [dist.broadcast(tensor := self.one(), self.root, **self.options)], tensor

    def all_gather(self):
        return [dist.all_gather(parts := self.many(), self.one(), **self.options)], parts

    def all_gather_into_tensor(self):
        whole = torch.cat(self.many())
        return [dist.all_gather_into_tensor(whole, self.one(), **self.options)], whole

    def gather(self):
        parts = self.many() if rank == self.root else None
        return [dist.gather(self.one(), parts, self.root, **self.options)], parts

    def scatter(self):
        parts = self.many() if rank == self.root else None
        return [dist.scatter(part := self.one(), parts, self.root, **self.options)], part

    def reduce_scatter(self):
        return [dist.reduce_scatter(part := self.one(), self.many(), self.op, **self.options)], part

    def reduce_scatter_tensor(self):
        part, whole = self.one(), torch.cat(self.many())
        return [dist.reduce_scatter_tensor(part, whole, self.op, **self.options)], part

    def all_to_all_single(self):
        given, taken = self.rows[self.me], [row[self.me] for row in self.rows]
        output, source = self.one(sum(taken)), self.one(sum(given))
        return [dist.all_to_all_single(output, source, taken, given, **self.options)], output

    def exchange(self):
        to, source = (self.members[(self.me + n) % self.size] for n in (self.shift, -self.shift))
        group, letter = self.options["group"], self.one()
        return [dist.isend(self.one(), to, group), dist.irecv(letter, source, group)], letter

    def barrier(self):
        return [dist.barrier(**self.options)], None


CALLS = [name for name in vars(Step) if name[0] != "_" and name not in ("one", "many")]
groups = {}


def program(seed):
    draw, works, results = random.Random(seed), [], []
    for _ in range(STEPS):
        members = tuple(sorted(draw.sample(range(size), draw.randint(2, size))))
        if members not in groups:
            groups[members] = dist.new_group(list(members))
        name, own_draw = draw.choice(CALLS), random.Random(draw.random())
        if rank in members:
            handles, result = getattr(Step(own_draw, members, groups[members]), name)()
            works += filter(None, handles)
            results.append((name, result))
    draw.shuffle(works)
    for work in works:
        work.wait()
    return results


for seed in range(PROGRAMS):
    scene(partial(program, seed)).__name__ = f"seed {seed}"
play(__file__)
