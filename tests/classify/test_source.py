"""The order of the evidence: the table, the source, the name, the default."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from codedag_lint.analysis.distributed.torch_source import TorchSource, installed_package

CHECKOUT = {
    "pytorch/version.txt": "9.1.0a0",
    "pytorch/torch/__init__.py": "raise SystemExit('imported')",
    "pytorch/torch/distributed/__init__.py": """
        from .distributed_c10d import *
        from .extras import *
        """,
    "pytorch/torch/distributed/distributed_c10d.py": """
        def all_reduce(tensor, group=None): ...
        def broadcast(tensor, group=None):
            group.allreduce([tensor])
        """,
    "pytorch/torch/distributed/helpers.py": """
        import torch.distributed as dist
        def total(tensor):
            dist.all_reduce(tensor)
        """,
    "pytorch/torch/distributed/extras.py": '''
        import functools
        import torch
        from .distributed_c10d import broadcast
        from .helpers import total

        def average(tensor):
            total(tensor)
        def gather_statistics(tensor):
            average(tensor)
        def reduce_noise(tensor):
            """Not all_reduce with ReduceOp.SUM."""
            return functools.reduce(max, tensor)
        def share(tensor):
            broadcast(tensor)
        def ping(tensor):
            pong(tensor)
        def pong(tensor):
            ping(tensor)
        def native(tensor, group):
            group.allreduce([tensor])
        def operator(tensor):
            torch.ops._c10d_functional.reduce_scatter_tensor(tensor)
        def scatter_with(runner, tensor):
            runner(tensor)
        class Averager:
            def step(self, tensor):
                total(tensor)
        ''',
    "pytorch/torch/distributed/broken.py": "def reduce_all(:",
}


@pytest.mark.parametrize(
    ("name", "kind", "basis"),
    [
        ("broadcast", "data-movement", "table"),
        ("average", "reduction", "source"),
        ("gather_statistics", "reduction", "source"),
        ("reduce_noise", "control", "source"),
        ("share", "data-movement", "source"),
        ("ping", "control", "source"),
        ("native", "reduction", "source"),
        ("operator", "reduction", "source"),
        ("Averager", "reduction", "source"),
        ("Averager.step", "reduction", "source"),
        ("scatter_with", "data-movement", "name"),
        ("broken.reduce_all", "reduction", "name"),
        ("scan", "reduction", "name"),
        ("fancyAllGather", "data-movement", "name"),
        ("get_reduce_op", "control", "name"),
        ("scanner", "control", "default"),
    ],
)
def test_each_answer_has_the_firmest_basis(tree, records, name, kind, basis):
    tree(CHECKOUT)
    [record] = records(name, "--torch-source", "pytorch")
    assert (record["class"], record["basis"]) == (kind, basis)


@pytest.mark.parametrize("folder", ["pytorch", "pytorch/torch"])
def test_the_evidence_is_the_call_path(tree, records, folder):
    tree(CHECKOUT)
    [record] = records("gather_statistics", "--torch-source", folder)
    assert record["evidence"] == ["average", "total", "torch.distributed.all_reduce"]


def test_a_note_names_the_version_of_the_checkout(tree, cli):
    tree(CHECKOUT)
    assert "or in torch 9.1," in cli("--classify", "scan", "--torch-source", "pytorch").err


def test_without_torch_the_table_and_names_still_answer(tree, cli, monkeypatch):
    monkeypatch.setattr("codedag_lint.cli.classify.installed_package", lambda: None)
    result = cli("--classify", "all_reduce", "scan", "other")
    assert result.out == "all_reduce:涉及\nscan:涉及\nother:不涉及\n"
    assert "no torch to read (see --torch-source)" in result.err


def test_the_torch_of_the_active_environment_is_found(tree, monkeypatch):
    root = tree({"env/lib/python3.12/site-packages/torch/distributed/__init__.py": ""})
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [])
        patch.setenv("VIRTUAL_ENV", str(root / "env"))
        assert installed_package() == root / "env/lib/python3.12/site-packages/torch"


def test_functions_of_the_installed_torch_that_the_table_lacks(tree, records):
    expected = {
        "fp16_compress_hook": "reduction",
        "DTensor.full_tensor": "reduction",
        "set_model_state_dict": "data-movement",
        "_get_default_group": "control",
    }
    found = {each["api"]: (each["class"], each["basis"]) for each in records(*expected)}
    assert found == {name: (kind, "source") for name, kind in expected.items()}


def test_accuracy_without_the_table(capsys, monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.setattr(sys, "argv", ["classify_accuracy.py"])
    runpy.run_path(str(root / "benchmarks" / "classify_accuracy.py"), run_name="__main__")
    out = capsys.readouterr().out
    total = int(re.search(r"(\d+) functions", out)[1])
    answers, classes = map(int, re.search(r"source alone +(\d+) +(\d+)", out).groups())
    assert total > 90 and answers > 0.9 * total and classes > 0.88 * total
    page = (root / "docs" / "classify.md").read_text(encoding="utf-8")
    if f"in torch {TorchSource(installed_package()).version}, {total} " in page:
        assert f"| Source alone | {answers} " in page
