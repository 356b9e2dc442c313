"""`--classify PATH`. A line that is a use ends in `# use: API [WRAPPER ...]`."""

import json
import re

import pytest

IMPORT = "import torch.distributed as dist\n"

TREES = {
    "spellings": {
        "a.py": """
            import functools
            import torch
            from torch import distributed as d
            from torch.distributed import all_gather as collect
            torch.distributed.barrier()  # use: barrier
            collect(a, b)  # use: all_gather
            d.P2POp(  # use: P2POp
                d.isend,  # use: isend
            )
            total = functools.partial(d.reduce, op=d.ReduceOp.SUM)  # use: reduce
            total(a)  # use: reduce
            getattr(d, "gather_single", None)  # use: gather_single
            """,
    },
    "look-alikes": {
        "a.py": """
            import functools
            import torch.distributed as dist
            def nearest(dist, socket):
                '''dist.all_reduce(x)'''
                dist.gather(0, 1)  # dist.barrier()
                socket.send(functools.reduce(max, dist))
            nearest(1, 2)
            """,
    },
    "across files": {
        "pkg/__init__.py": "from .comm import mean, dist",
        "pkg/comm.py": """
            import torch.distributed as dist
            def total(x):
                dist.barrier()  # use: barrier
                dist.all_reduce(x)  # use: all_reduce
            def mean(x):
                return total(x) / 2  # use: all_reduce total
            """,
        "train.py": """
            from pkg import mean as average, dist
            average(1)  # use: all_reduce mean total
            dist.send(1)  # use: send
            """,
    },
    "methods, contexts and callbacks": {
        "a.py": """
            from contextlib import contextmanager
            import torch
            import torch.distributed as dist
            class Meter:
                def sync(self):
                    dist.reduce(self.value)  # use: reduce
            class Gather(torch.autograd.Function):
                @staticmethod
                def forward(ctx, x):
                    dist.gather(x)  # use: gather
            @contextmanager
            def first():
                yield
                dist.barrier()  # use: barrier
            def work(rank):
                with first():  # use: barrier first
                    meter = Meter()
                    meter.sync()  # use: reduce sync
            Gather.apply(1)  # use: gather forward
            torch.multiprocessing.spawn(work)  # use: reduce work sync
            """,
    },
    "groups and attributes": {
        "a.py": """
            import torch.distributed as dist
            def total(group: dist.ProcessGroup, socket, x):
                group.allreduce([x])  # use: ProcessGroup.allreduce
                socket.send(x)
            class Holder:
                def __init__(self):
                    self.share = dist.broadcast  # use: broadcast
                def step(self, x):
                    self.share(x)  # use: broadcast
            """,
    },
    "a function that is only stored": {
        "a.py": """
            import dataclasses, threading
            import torch.distributed as dist
            @dataclasses.dataclass
            class Spec:
                hook: object
            def wait():
                dist.barrier()  # use: barrier
            def specs():
                return Spec(hook=wait), dict(hook=wait)
            specs()
            threading.Thread(target=wait)  # use: barrier wait
            """,
    },
    "recursion": {
        "a.py": """
            import torch.distributed as dist
            def ping():
                pong()  # use: barrier pong
            def pong():
                ping()  # use: barrier ping pong
                dist.barrier()  # use: barrier
            """,
    },
    "a query is followed one call deep": {
        "a.py": """
            import torch.distributed as dist
            def rank():
                if dist.is_initialized():  # use: is_initialized
                    return dist.get_rank()  # use: get_rank
            def log(text):
                print(rank(), text)  # use: get_rank rank
            log("hello")
            """,
    },
}


@pytest.mark.parametrize("case", TREES)
def test_finds_the_marked_uses_and_no_others(tree, records, case):
    root = tree(TREES[case])
    expected = [
        (name, row, *match[1].split())
        for name in sorted(TREES[case])
        for row, line in enumerate((root / name).read_text().splitlines(), 1)
        if (match := re.search("# use: (.*)", line))
    ]
    found = [
        (
            each["filename"],
            each["location"]["row"],
            each["api"].removeprefix("torch.distributed."),
            *(wrapper.rpartition(".")[2] for wrapper in each["wrappers"]),
        )
        for each in records(".")
    ]
    assert found == expected


def test_one_file_shows_the_wrappers_that_it_imports(tree, cli):
    tree(TREES["across files"])
    assert cli("--classify", "train.py") == (
        0,
        "train.py:2:1: torch.distributed.all_reduce:涉及 "
        "(reduction, through pkg.comm.mean -> pkg.comm.total)\n"
        "train.py:3:1: torch.distributed.send:不涉及 (data-movement)\n",
        "Found 1 use in 1 file (0 reduction, 1 data-movement, 0 control), "
        "and 1 more through wrappers.\n",
    )


def test_wrappers_survive_the_freeing_of_trees(tree, records, monkeypatch):
    tree(TREES["across files"])
    expected = records(".")
    monkeypatch.setattr("codedag_lint.analysis.holding.HELD_TEXT", 0)
    assert records(".") == expected


def test_a_long_chain_of_wrappers(tree, cli):
    links = "".join(f"def f{n + 1}(): f{n}()\n" for n in range(1100))
    tree({"a.py": f"{IMPORT}def f0(): dist.barrier()\n{links}"})
    lines = cli("--classify", "a.py").out.splitlines()
    assert len(lines) == 1101
    assert lines[-1].endswith("a.f1097 -> (1095 more) -> a.f1 -> a.f0)")


def test_a_broken_file_is_named_and_the_rest_is_listed(tree, cli):
    tree({"a.py": "def (", "b.py": f"{IMPORT}dist.barrier()"})
    result = cli("--classify")
    assert (result.code, result.out) == (
        0,
        "b.py:2:1: torch.distributed.barrier:不涉及 (control)\n",
    )
    assert result.err.startswith("warning: Skipped a.py:1: ")


def test_excluded_files_are_left_out(tree, records):
    use = f"{IMPORT}dist.barrier()"
    tree({"pyproject.toml": "[tool.codedag-lint]\nexclude = ['b.py']", "a.py": use, "b.py": use})
    assert [each["filename"] for each in records(".")] == ["a.py"]


def test_a_notebook_gives_cell_and_row(tree, cli):
    sources = (IMPORT, "%time 1\ndist.barrier()")
    cells = [{"cell_type": "code", "metadata": {}, "source": each} for each in sources]
    tree({"a.ipynb": json.dumps({"nbformat": 4, "metadata": {}, "cells": cells})})
    assert cli("--classify").out.startswith("a.ipynb:cell 2:2:1: torch.distributed.barrier:")
