import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import codedag_lint
from codedag_lint import DispatcherRegistry
from codedag_lint.migration import session
from codedag_lint.ops import _devices
from tests.ops.pretend import PretendDevice


@pytest.fixture(autouse=True)
def _clean_process(monkeypatch):
    for name in ("CODEDAG_DEVICE", "CODEDAG_STATS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(DispatcherRegistry, "_dispatchers", dict(DispatcherRegistry._dispatchers))
    monkeypatch.setattr(_devices, "_refused", {"off": "off"})
    _devices._named.cache_clear()
    yield
    left = list(session._active)
    for each in left:
        each.stop()
    assert not left


@pytest.fixture
def photo():
    return np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


@pytest.fixture
def pretend():
    with PretendDevice() as device:
        yield device


@pytest.fixture
def no_gpu():
    if _devices._may_have_driver():
        pytest.skip("this machine may have a GPU")


@pytest.fixture
def python(tmp_path):
    """Runs the interpreter in the test's folder."""

    def run(*arguments, stdin=None, **variables):
        root = str(Path(codedag_lint.__file__).parents[1])
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": root, "OMP_NUM_THREADS": "1"} | variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
            start_new_session=True,  # A test may signal the whole group.
        )

    return run


@pytest.fixture
def run_under(python, tmp_path):
    """`--run main.py` with a plan, or with the keys of one."""

    def run(plan, *arguments, **options):
        plan = plan if "context_device_map" in plan else {"context_device_map": plan}
        (tmp_path / "plan.json").write_text(json.dumps(plan))
        command = ("-m", "codedag_lint", "--run", "main.py", "--plan", "plan.json")
        return python(*command, *arguments, **options)

    return run
