import importlib
import itertools
import sys
import textwrap
import warnings

import pytest

from codedag_lint.ops import _devices, _stats
from tests.ops.conftest import _new_process, on_cpu, pretend, run_script, unchecked
from tests.tails.harness import PRELUDE

__all__ = ["_new_process", "on_cpu", "pretend", "run_script", "unchecked"]

_numbers = itertools.count()


@pytest.fixture(autouse=True)
def _no_warning_of_ours():
    """A tail that gives up also gives the right batches, so its warning must fail the test."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "codedag")
        yield


@pytest.fixture
def accelerator(pretend, monkeypatch):
    """`auto` finds the pretend device."""
    monkeypatch.delenv("CODEDAG_DEVICE")
    monkeypatch.setattr(_devices, "_accelerator", lambda: pretend.device)
    return pretend


@pytest.fixture
def versions(tree, cli, monkeypatch):
    """Imports a program as it is and after `--fix`. The prelude goes before it."""
    imported = []

    def load(source, *options):
        names = [f"{version}_{next(_numbers)}" for version in ("original", "fixed")]
        text = PRELUDE + textwrap.dedent(source)
        root = tree({"pyproject.toml": "", **{f"{name}/{name}.py": text for name in names}})
        for _ in range(2):
            before = (root / names[1] / f"{names[1]}.py").read_text()
            cli("--fix", "--no-cache", names[1], *options)
        assert (root / names[1] / f"{names[1]}.py").read_text() == before
        assert "ops.tail.DataLoader" in before
        assert cli("--no-cache", "--select", "CDL104,CDL107", names[1]).code == 0
        for name in names:
            monkeypatch.syspath_prepend(root / name)
        imported.extend(names)
        _stats._counts.clear()
        return [importlib.import_module(name) for name in names]

    yield load
    for name in imported:
        sys.modules.pop(name, None)
