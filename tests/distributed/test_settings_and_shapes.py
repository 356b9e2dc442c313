"""Settings that exclude each other, and shapes that differ without harm."""

import pytest

HEAD = "import torch\nimport torch.distributed as dist\nrank = dist.get_rank()\n"
METHODS = """
class Meter:
    def start(self):
        {start}
    def sync(self, x):
        if {inner}:
            dist.all_reduce(x)
    def update(self, x):
        if {outer}:
            self.sync(x)
        elif rank == 0:
            {between}
            self.sync(x){mark}
"""


@pytest.mark.parametrize(
    ("outer", "inner", "others", "hangs"),
    [
        ("self.args.piped", "self.args.piped", {}, False),
        ("self.piped", "self.piped and x.dim()", {}, False),
        ("self.args.stages > 1", "not self.args.stages <= 1", {}, False),
        ("self.group is not None or x.dim()", "self.group is not None", {}, False),
        ("self.args.piped", "get_args().piped or self.args.piped", {}, True),
        ("self.args.piped", "not self.args.piped", {}, True),
        ("self.args.piped", "self.args.sharded", {}, True),
        ("self.first.piped", "self.second.piped", {}, True),
        ("self.args.stages > 1", "self.args.stages > 0", {}, True),
        ("self.args.piped and x.dim()", "self.args.piped", {}, True),
        ("self.args.piped", "self.args.piped", {"between": "self.args.piped = ask()"}, True),
        ("self.on", "self.on", {"start": "self.on = ask()", "between": "self.start()"}, True),
    ],
)
def test_a_setting_in_two_methods(marked, outer, inner, others, hangs):
    parts = {"start": "pass", "between": "pass", **others}
    text = METHODS.format(outer=outer, inner=inner, mark="  # !" * hangs, **parts)
    marked("CDL20", HEAD + text)


def test_settings_in_arguments_and_exits(marked):
    text = """
def mean(x, shared):
    if not shared:
        return x
    dist.all_reduce(x)
def passed_on(x, sync, other):
    if not sync and rank == 0:
        mean(x, sync)
    if not sync and rank == 0:
        mean(x, other)  # !
def rebound(x, sync):
    if not sync and rank == 0:
        sync = ask()
        mean(x, sync)  # !
def evaluate(x, args):
    if not args.sharded and rank != 0:
        return
    if args.sharded:
        dist.all_reduce(x)
def evaluate_badly(x, args):
    if args.sharded and rank != 0:
        return  # !
    if args.sharded:
        dist.all_reduce(x)
class Job:
    def __init__(self):
        self.leads = rank == 0
    def save(self, x):
        if self.args.sharded and not self.leads:
            return
        if self.leads:
            dist.all_reduce(x)  # !
"""
    marked("CDL20", HEAD + text)


LAYOUTS = {
    "one call": "x = {0} if rank == 0 else {1}\ndist.broadcast(x, 0)",
    "two calls": "if rank == 0:\n    dist.broadcast({0}, 0)\nelse:\n    dist.broadcast({1}, 0)",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(
    ("leader", "others", "words"),
    [
        ("ones(2, 3)", "empty(6)", ""),
        ("ones(1, 6)", "empty(6, 1)", ""),
        ("ones(n, 3)", "empty(6)", ""),
        ("stack([a, b])", "empty(2, 3)", ""),
        ("tensor([[1, 2, 3], [4, 5, 6]])", "empty(6)", ""),
        ("ones(2, 3)", "empty(3, 2)", "order in memory, but the shape is (2, 3) on rank 0 and"),
        ("ones(2, 3)", "empty(2)", "but has 6 on rank 0 and 2 on rank 1"),
        ("tensor([a, b])", "empty(4)", "but has 2 on rank 0 and 4 on rank 1"),
        ("stack([a, b])", "empty(3)", "but has (2, ?) on rank 0 and (3,) on rank 1"),
        ("stack([a, b])", "stack([a, b, c])", "but has (2, ?) on rank 0 and (3, ?) on rank 1"),
    ],
)
def test_shapes(lint, layout, leader, others, words):
    text = HEAD + layout.format(f"torch.{leader}", f"torch.{others}")
    messages = [each["message"] for each in lint(text, "--select", "CDL208")]
    assert [words in each for each in messages] == [True] * bool(words), messages
