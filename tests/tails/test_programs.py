"""Whole programs after `--fix`, with workers that are forked and spawned."""

import importlib.util
import json
import sys
from functools import partialmethod
from pathlib import Path

import numpy as np
import pytest
from torch.utils.data import DataLoader

from tests.tails.harness import assert_same, counted

PROGRAMS = Path(__file__).parents[1] / "pipelines/programs"
NAMES = ("normalise_loader", "classify_loader")


def shortened(name):
    return (PROGRAMS / f"{name}.py").read_text().replace("Photos(512)", "Photos(20)")


def saved_by(path, workers, monkeypatch):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, path.stem, module)
    spec.loader.exec_module(module)
    monkeypatch.setattr(sys, "argv", [path.name, "out.npz", str(workers)])
    module.main()
    with np.load("out.npz") as saved:
        return dict(saved)


@pytest.mark.parametrize("name", NAMES)
def test_with_and_without_forked_workers(name, tree, cli, monkeypatch):
    path = tree({"pyproject.toml": "", f"{name}.py": shortened(name)}) / f"{name}.py"
    expected = saved_by(path, 0, monkeypatch)
    cli("--fix", "--no-cache")
    for device in ("", "cpu"):
        monkeypatch.setenv("CODEDAG_DEVICE", device)
        assert_same(saved_by(path, 0, monkeypatch), expected)
        with monkeypatch.context() as patch:
            forking = partialmethod(DataLoader.__init__, multiprocessing_context="fork")
            patch.setattr(DataLoader, "__init__", forking)
            assert_same(saved_by(path, 2, monkeypatch), expected)
    assert counted().keys() == {"finished on the host", "device"}


def test_two_spawned_workers_with_the_devices_code(tree, cli, monkeypatch):
    root = tree({"pyproject.toml": "", "spawning.py": shortened("normalise_loader")})
    expected = saved_by(root / "spawning.py", 0, monkeypatch)
    cli("--fix", "--no-cache")
    monkeypatch.syspath_prepend(root)
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    spawning = partialmethod(DataLoader.__init__, multiprocessing_context="spawn")
    monkeypatch.setattr(DataLoader, "__init__", spawning)
    assert_same(saved_by(root / "spawning.py", 2, monkeypatch), expected)


def test_a_spawned_worker_with_a_copy_of_ops(tree, cli, monkeypatch, run_script):
    text = shortened("classify_loader").replace(
        "=workers", "=workers, multiprocessing_context=START"
    )
    root = tree({"pyproject.toml": "", "classify.py": f"{text}\nSTART = None\n"})
    expected = saved_by(root / "classify.py", 0, monkeypatch)
    cli("--fix", "--no-cache", "--vendor-ops", "own_ops")
    assert "codedag_lint" not in (root / "classify.py").read_text()
    run_script(
        """
        import sys
        import classify

        if __name__ == "__main__":
            classify.START, sys.argv[1:] = "spawn", ["spawned.npz", "1"]
            classify.main()
            assert "codedag_lint" not in sys.modules
        """,
        CODEDAG_STATS="counts.json",
    )
    with np.load("spawned.npz") as saved:
        assert_same(dict(saved), expected)
    counts = json.loads((root / "counts.json").read_text())
    assert counts["tail.DataLoader"]["reasons"] == {"finished on the host": 4}
