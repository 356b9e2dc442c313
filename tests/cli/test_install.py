"""The base install, from a wheel, in an environment that has nothing else."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


def run(*command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


@pytest.fixture
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    built = run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, PROJECT)
    assert built.returncode == 0, built.stderr
    venv.create(folder / "env")
    python = folder / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    done = run(*pip, *folder.glob("*.whl"))
    assert done.returncode == 0, done.stderr
    return python


def test_it_lints_and_fixes_and_names_the_extra_for_the_rest(installed, tree, resizing):
    root = tree({"pyproject.toml": "", "a.py": resizing, "plan.json": '{"context_device_map": {}}'})
    command = installed.with_name("codedag-lint")
    assert "CDL101" in run(command, "a.py").stdout
    assert run(command, "a.py", "--fix").returncode == 0
    assert "ops.cv2.resize" in (root / "a.py").read_text()
    assert "all_reduce" in run(command, "--classify", "all_reduce").stdout
    assert "CDL301" in run(command, "--explain", "rank-deadlock").stdout
    assert run(installed, "-c", "from codedag_lint import *").stderr == ""
    for mode in (
        ["--runtime", "a.py"],
        ["--verify", "a.py", "--plan", "plan.json"],
        ["--compare", ".", "."],
        ["--simulate", "a.py", "--ranks", "2"],
    ):
        done = run(command, *mode)
        assert done.returncode == 2
        assert done.stderr.endswith('`pip install "codedag-lint[runtime]"`.\n')
    tree({"plan.json": '{"context_device_map": {"cv2.resize": "cpu"}}'})
    done = run(command, "--run", "a.py", "--plan", "plan.json")
    assert done.stderr.endswith('`pip install "codedag-lint[vision]"`.\n')
