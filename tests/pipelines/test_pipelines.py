"""Whole programs give the same results after `--fix`. Each saves them to its first argument."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = [*sorted(Path(__file__).with_name("programs").glob("*.py")), ROOT / "examples/train.py"]
# A view of a host array is NumPy's own, and `exact=True` rules out a kernel that is only close.
BY_DESIGN = {"aliases a host array", "not exact"}


def run(script, *arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("CODEDAG_")}
    environment |= {"PYTHONPATH": str(ROOT), **variables}
    command = [sys.executable, "-W", "error::RuntimeWarning", script.name, "out.npz", *arguments]
    done = subprocess.run(command, cwd=script.parent, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    with np.load(script.with_name("out.npz")) as saved:
        return dict(saved)


def assert_same(results, expected, tolerance):
    assert results.keys() == expected.keys()
    for name, array in expected.items():
        assert (results[name].dtype, results[name].shape) == (array.dtype, array.shape)
        limit = tolerance * np.abs(array).max() if array.dtype.kind == "f" else 0
        np.testing.assert_allclose(results[name], array, rtol=0, atol=limit, err_msg=name)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_same_results_after_fix(program, tree, cli):
    script = Path(shutil.copy(program, tree({"pyproject.toml": ""})))
    workers = ["2"] if program.stem == "classify_loader" else []
    expected = run(script, *workers)

    cli("--fix", "--no-cache")
    fixed = script.read_bytes()
    assert fixed != program.read_bytes()
    cli("--fix", "--no-cache")
    assert script.read_bytes() == fixed

    assert_same(run(script, *workers), expected, 1e-5)
    assert_same(run(script, *workers, CODEDAG_DEVICE="cpu", CODEDAG_STATS="s.json"), expected, 1e-5)
    counts = json.loads(script.with_name("s.json").read_text())
    assert any(count["device"] for count in counts.values())
    idle = {name: count["reasons"] for name, count in counts.items() if not count["device"]}
    assert {name: why for name, why in idle.items() if why.keys() - BY_DESIGN} == {}
