"""One project is traced once. Each test plans again in a copy of it, at prices that it sets."""

import contextlib
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from codedag_lint.ops import _stats
from codedag_lint.tracing.storage import read_trace, write_trace

TRACE = "codedag-out/trace.json"
MAIN = """\
import sys

import cv2
import numpy as np
from PIL import Image

sys.path.insert(0, "my steps")
import steps


def shrink(image):
    return cv2.resize(image, (64, 48))


def preview(image):
    return shrink(image)


def prepare(packed, rare=False):
    image = cv2.imdecode(packed, cv2.IMREAD_COLOR)
    image = cv2.GaussianBlur(image, (5, 5), 0)
    if rare:
        image = cv2.GaussianBlur(cv2.imdecode(packed, 1), (9, 9), 0)
    image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    image = image.astype(np.float32) / 255
    image -= 0.5
    return image.transpose(2, 0, 1).copy()


def masks(image):
    soft = cv2.blur(image.astype(np.float32), (5, 5))
    return soft > 100


def turned(image):
    return np.asarray(Image.fromarray(image).transpose(Image.ROTATE_90))


def main():
    rng = np.random.default_rng(0)
    results = []
    for _ in range(4):
        photo = rng.integers(0, 256, (96, 128, 3), dtype=np.uint8)
        results += [prepare(cv2.imencode(".png", photo)[1]), shrink(photo), preview(photo)]
        results += [masks(photo), turned(photo), steps.mirror(photo), steps.level(rng.random(9999))]
    np.savez(sys.argv[1], *results)


if __name__ == "__main__":
    main()
    print("done")
"""
STEPS = (
    b"# caf\xc3\xa9\r\nimport numpy as np\r\nfrom cv2 import flip\r\n\r\n\r\ndef mirror(image):\r\n"
    b"    return flip(image,   1)  # left to right\r\n\r\n\r\n"
    b"def level(table):\r\n    return np.log(table + 1)"
)


@pytest.fixture(scope="session")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    (folder / "my steps").mkdir()
    (folder / "my steps/steps.py").write_bytes(STEPS)
    (folder / "main.py").write_text(MAIN)
    (folder / "pyproject.toml").write_text("")
    command = [sys.executable, "-m", "codedag_lint", "--runtime", "main.py", "--output-format"]
    done = subprocess.run(
        [*command, "json", "--", "traced.npz"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return folder, done


class Project:
    def __init__(self, cli):
        self._cli = cli

    def plan(self, *flags):
        result = self._cli("--runtime", TRACE, "--output-format", "json", *flags)
        assert result.code == 0, result.err
        return json.loads(result.out)

    def price(self, prices, import_seconds=0.0):
        """Every original takes 1 ms, and every kernel 9 ms, unless `prices` has other figures."""
        trace = read_trace(Path(TRACE))
        replays = trace.replays["cpu"] if "cpu" in trace.replays else trace.replays.popitem()[1]
        trace.replays = {"cpu": replays | {"device": "cpu", "import_seconds": import_seconds}}
        trace.seconds = 1.0
        for stage in trace.stages:
            stage.median_seconds = stage.first_seconds = 1e-3
            stage.total_seconds = stage.own_seconds = 1e-3 * stage.calls
            if found := replays["stages"].get(str(stage.id)):
                found |= {"host": 1e-3, "upload": 0.0, "kernel": 9e-3, "download": 0.0}
                found |= {"first": 0.0, "check": 0.0}
                found |= prices.get(f"{stage.path[-2]}->{stage.path[-1]}", {})
                found |= prices.get(stage.name, {})
                found["alone"] = found["upload"] + found["kernel"] + found["download"]
        write_trace(trace, Path(TRACE))

    def run(self, context=None):
        """Runs the script here, and returns how many calls of each function the device took."""
        before = _stats.snapshot()
        with pytest.MonkeyPatch.context() as patch, context or contextlib.nullcontext():
            patch.setattr(sys, "argv", ["main.py", "again.npz"])
            patch.setattr(sys, "path", list(sys.path))
            patch.setattr(sys, "dont_write_bytecode", True)
            patch.setattr(sys, "path_importer_cache", {})
            try:
                runpy.run_path("main.py", run_name="__main__")
            finally:
                sys.modules.pop("steps", None)
        with np.load("again.npz") as again, np.load("traced.npz") as traced:
            for name, array in traced.items():
                np.testing.assert_array_equal(again[name], array, strict=True)
        counts = {
            name: row["device"] - before.get(name, {}).get("device", 0)
            for name, row in _stats.snapshot().items()
        }
        return {name: count for name, count in counts.items() if count}


@pytest.fixture
def project(traced, tmp_path, monkeypatch, cli):
    shutil.copytree(
        traced[0], tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CODEDAG_DEVICE", raising=False)
    project = Project(cli)
    project.price({})  # No test may depend on a time that was really measured.
    return project
