import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import codedag_lint
from codedag_lint.ops import _devices, _dispatch, _process, _selfcheck, _stats
from tests.ops.pretend import PretendDevice


@pytest.fixture(autouse=True)
def _new_process(monkeypatch):
    """The runtime as a program finds it at its start, outside any launcher."""
    for name in ("CODEDAG_DEVICE", "CODEDAG_STATS", "SLURM_NTASKS", *_process._LAUNCHER_RANKS):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(_devices, "_refused", {"off": "off"})
    monkeypatch.setattr(_selfcheck, "_schedules", {})
    monkeypatch.setattr(_selfcheck, "_failed", {})
    monkeypatch.setattr(_stats, "_counts", {})
    monkeypatch.setattr(_stats, "_written", {})
    _devices._named.cache_clear()


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setattr(_selfcheck, "enabled", False)


@pytest.fixture
def kernels_only(monkeypatch, unchecked):
    """Neither the self-check nor the original can hide a wrong kernel."""
    monkeypatch.setattr(_dispatch, "fall_back", False)


@pytest.fixture
def on_cpu(monkeypatch):
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")


@pytest.fixture
def pretend(monkeypatch):
    with PretendDevice() as device:
        monkeypatch.setenv("CODEDAG_DEVICE", device.name)
        yield device


@pytest.fixture
def photo():
    return np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


@pytest.fixture
def run_script(tmp_path):
    """Runs a program in the test's folder, with these variables set. It must succeed."""

    def run(source, **variables):
        (tmp_path / "program.py").write_text(textwrap.dedent(source))
        root = str(Path(codedag_lint.__file__).parents[1])
        done = subprocess.run(
            [sys.executable, "program.py"],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": root} | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
