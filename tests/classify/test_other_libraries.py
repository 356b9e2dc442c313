"""`deepspeed.comm` is listed as torch.distributed is, and other libraries get a note."""

import json
import tomllib
from pathlib import Path

import pytest

from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.other_libraries import by_mirror

TRAIN = """
    import deepspeed
    from deepspeed import comm as dist
    def mean(x):
        dist.all_reduce(x, op=dist.ReduceOp.SUM)
    deepspeed.init_distributed()
    mean(x), dist.allgather_fn(a, b), dist.has_all_reduce_coalesced(), run(dist.isend)
"""
ITSELF = {
    "deepspeed/__init__.py": "from .comm.comm import init_distributed",
    "deepspeed/comm/__init__.py": "from .comm import *",
    "deepspeed/comm/comm.py": "".join(
        f"def {name}(*values): backend.{name}(*values)\n"
        for name in ("all_reduce", "allgather_fn", "init_distributed", "isend")
    ),
}


@pytest.mark.parametrize("others", [{}, ITSELF], ids=["installed", "in the tree"])
def test_the_uses_of_a_mirror(cli, tree, others):
    tree({"pyproject.toml": "", "train.py": TRAIN, **others})
    result = cli("--classify", "--lang", "en")
    assert result.out.replace("deepspeed.comm.", "").splitlines() == [
        "train.py:4:5: all_reduce:numeric (reduction)",
        "train.py:5:1: init_distributed:non-numeric (control)",
        "train.py:6:1: all_reduce:numeric (reduction, through train.mean)",
        "train.py:6:10: allgather_fn:non-numeric (data-movement)",
        "train.py:6:72: isend:non-numeric (data-movement, reference)",
    ]
    assert "note:" not in result.err


def test_a_named_function_gets_the_answer_and_the_test_of_torchs(cli, tree):
    name = "deepspeed.comm.inference_all_reduce"
    (row,) = json.loads(cli("--classify", name, "--output-format", "json", "--emit-tests", ".").out)
    assert (row["basis"], row["evidence"]) == ("table", ["torch.distributed.all_reduce"])
    assert "def test_all_reduce(" in Path("test_gloo_apis.py").read_text()


def test_every_renamed_function_has_a_row():
    table = tomllib.loads((rule_book() / "distributed" / "others.toml").read_text())
    for module, row in table["mirrors"].items():
        assert [name for name in row["renamed"] if not by_mirror(f"{module}.{name}")] == []


def test_what_communicates_by_itself_is_named(cli, tree):
    source = """
        import horovod.torch as hvd, horovodka
        from torch.nn.parallel import DistributedDataParallel as DDP
        DDP(net), hvd.allreduce(x), horovodka.pour()
    """
    tree({"train.py": source})
    result = cli("--classify")
    assert result.out == ""
    assert "calls `horovod`, `torch.nn.parallel.DistributedDataParallel`, whose own" in result.err
