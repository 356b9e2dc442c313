"""Tails that `--runtime` leaves to the batch, in the plan and in the patch."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from codedag_lint.ops._tails import arrival
from codedag_lint.planning import cuts
from codedag_lint.tracing.storage import read_trace, write_trace

TRACE, PLAN = Path("codedag-out/trace.json"), Path("codedag-out/plan.json")
PATCH = Path("codedag-out/migration.patch")
DATA = """\
import cv2
import numpy as np
import torch


def normalised(image):
    return (image - 0.5) / 0.25


class Photos(torch.utils.data.Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        image = np.random.default_rng(index).integers(0, 256, (90, 90, 3), dtype=np.uint8)
        image = cv2.resize(image, (128, 128))
        image = cv2.flip(image, 1)
        image = normalised(image.astype(np.float32) / 255)
        return torch.from_numpy(image.transpose(2, 0, 1).copy()), index
"""
MAIN = """\
import hashlib
import sys

from torch.utils.data import DataLoader

from data import Photos


def main(device="cpu"):
    digest, workers = hashlib.sha256(), int(sys.argv[1])
    way = "spawn" if workers else None
    loader = DataLoader(Photos(), batch_size=4, num_workers=workers, multiprocessing_context=way)
    for images, _ in loader:
        digest.update(images.to(device).cpu().numpy().tobytes())
    print(digest.hexdigest())


if __name__ == "__main__":
    main()
"""
CPU = ("--device", "cpu")


def python(*words, cwd=None):
    done = subprocess.run(
        [sys.executable, *map(str, words)], cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The traced folder, and what the script printed."""
    folder = tmp_path_factory.mktemp("tails")
    (folder / "data.py").write_bytes(DATA.replace("\n", "\r\n").encode())
    (folder / "main.py").write_text(MAIN)
    (folder / "pyproject.toml").write_text("")
    done = python("-m", "codedag_lint", "--runtime", "main.py", "-q", *CPU, "--", 0, cwd=folder)
    return folder, done.stdout


@pytest.fixture
def plan(original, tmp_path, monkeypatch, cli):
    """Plans again. Every call takes 1 ms, and the loop of 1 s waits for `waits` of that."""
    shutil.copytree(original[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CODEDAG_DEVICE", raising=False)

    def again(*flags, workers=0, waits=0.9, **times):
        trace = read_trace(original[0] / TRACE)
        (loader,), replays = trace.loaders, trace.replays["cpu"]
        for stage in trace.stages:
            each = waits / stage.calls if stage.id == loader.stage else 1e-3
            stage.median_seconds = stage.first_seconds = each
            stage.total_seconds = stage.own_seconds = each * stage.calls
        for found in replays["stages"].values():
            found |= {"alone": 1.0, "kernel": 1.0, "python": 1.0}
        ((key, column),) = replays["columns"].items()
        assert column["finish"] >= 0 and key == "3 128 128 float32 False 4 False"
        column = dict.fromkeys(column, 0.0) | {"finish": 1e-3} | times
        replays["columns"] = {key.removesuffix("False") + str(workers > 0): column}
        loader.workers, loader.loop_seconds, loader.start_seconds = workers, 1.0, 0.0
        trace.seconds = 2.0
        write_trace(trace, TRACE)
        result = cli("--runtime", TRACE, "--output-format", "json", *flags)
        assert result.code == 0, result.err
        return json.loads(result.out)

    return again


def test_the_plan_defers_with_no_edit_also_in_a_spawned_worker(plan, original):
    assert "run under the plan" in plan(*CPU)["next"]
    done = python("-m", "codedag_lint", "--run", "main.py", "--plan", PLAN, "--", 1)
    assert done.stdout == original[1]
    assert "finished on the host (3)" in done.stderr
    assert Path("main.py").read_text() == MAIN


def test_the_patch_has_the_tail_and_the_calls_before_it(plan, original, reported, monkeypatch):
    plan(*CPU, "--place-all")
    subprocess.run(["git", "apply", PATCH], check=True, capture_output=True)
    text = Path("data.py").read_text()
    assert text.count("import ops") == 1 and "ops.cv2.flip" in text and "ops.tail.defer" in text
    monkeypatch.setenv("CODEDAG_STATS", "counts.json")
    assert python("main.py", 0).stdout == original[1]
    counts = json.loads(Path("counts.json").read_text())
    assert counts["tail.DataLoader"]["reasons"] == {"finished on the host": 3}
    assert counts["cv2.resize"]["device"] == 12
    assert reported("--no-cache", "--select", "stale-keep") == []


@pytest.mark.parametrize(("turn", "first"), [(0.0, "cv2.flip"), (2e-3, ".astype")])
def test_the_cut_follows_the_costs(plan, turn, first):
    (tail,) = plan(*CPU, turn=turn)["tails"]
    assert (tail["first_step"], tail["costs"]) == (first, "measured")
    assert ("step(cv2.flip)" in PATCH.read_text()) == (first == "cv2.flip")


def test_workers_share_the_gain_and_only_waiting_can_be_saved(plan):
    alone, shared = (plan(*CPU, workers=count)["tails"][0] for count in (0, 4))
    assert alone["loop_saved_seconds"] == pytest.approx(12 * (8e-3 - 1e-3))
    assert shared["loop_saved_seconds"] == pytest.approx(alone["loop_saved_seconds"] / 4)
    idle = plan(*CPU, workers=4, waits=1e-3)
    assert idle["tails"][0]["plan_reason"].startswith("the loop would gain too little")
    assert "transforms" not in PLAN.read_text() and PATCH.read_bytes() == b""


def test_a_tail_that_would_not_gain_stays(plan):
    summary = plan(*CPU, finish=0.1)
    assert summary["tails"][0]["patch_reason"].startswith("it would not gain")
    assert summary["advice"].startswith("Change nothing")


def test_only_an_accelerator_gets_the_batch_and_that_is_an_estimate(plan):
    (tail,) = plan("--device", "cuda:0")["tails"]
    assert (tail["on_device"], tail["costs"]) == (True, "estimated")
    assert tail["wide_bytes"] == 4 * tail["narrow_bytes"] == 4 * 12 * 128 * 128 * 3
    assert "to_device=[0]" in PATCH.read_text()
    plan(*CPU)
    assert "to_device" not in PATCH.read_text()


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("pyproject.toml", '[tool.codedag-lint]\nignore = ["batchable-tail"]\n'),
        ("main.py", "# codedag-lint: noqa\n"),
    ],
)
def test_the_user_can_forbid_it(plan, name, line):
    with open(name, "a") as file:
        file.write(line)
    assert plan(*CPU)["tails"][0]["plan_reason"]
    assert "transforms" not in PLAN.read_text() and PATCH.read_bytes() == b""


def test_the_smallest_image_is_the_runtimes():
    assert cuts._SMALLEST == arrival._SMALLEST
