"""Whole programs. `benchmarks/planned.py` does the same for all six pipelines."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from codedag_lint import PipelineMigrator

PROGRAM = Path(__file__).parents[1] / "pipelines/programs/detect_letterbox.py"
TWO_LOADERS = """\
from torch.utils.data import ConcatDataset, DataLoader, Subset

split = Subset(ConcatDataset([range(5), range(5)]), range(8))
training = DataLoader(split, 2, num_workers=1, multiprocessing_context="fork")
for loader in [training, DataLoader(list(range(8)), 4)] * 2:
    for batch in loader:
        batch.sum()
"""
FILTER_BANK = """\
import numpy as np
from librosa.filters import mel as mel_filters


def bank():
    return np.flip(mel_filters(sr=8000, n_fft=256, n_mels=20))


banks = [bank() for _ in range(4)]
"""
RANKS = """
    import numpy as np
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    for batch in torch.utils.data.DataLoader(range(10**6), batch_size=2, sampler=range(10**6)):
        dist.all_reduce(batch)
        if dist.get_rank() == 0:  # These batches must not make it stop before the other ranks.
            list(torch.utils.data.DataLoader(range(2)))
        np.cumprod(np.random.default_rng(0).random(dist.get_world_size()))
"""


def test_the_same_results_traced_planned_and_patched(tree, cli, monkeypatch):
    script = shutil.copy(PROGRAM, tree({"pyproject.toml": ""}))
    monkeypatch.delenv("CODEDAG_DEVICE", raising=False)

    def run(name):
        monkeypatch.setattr(sys, "argv", [script, name])
        runpy.run_path(script, run_name="__main__")

    run("original")
    assert cli("--runtime", script, "--device", "cpu", "--place-all", "--", "traced").code == 0
    with PipelineMigrator.from_json("codedag-out/plan.json") as migrator:
        run("planned")
    assert migrator.get_call_counts()["cv2.cvtColor"]["device"] == 24
    subprocess.run(["git", "apply", "codedag-out/migration.patch"], check=True)
    assert "keep=True" in Path(script).read_text()
    run("patched")
    for name in ("traced", "planned", "patched"):
        with np.load("original.npz") as original, np.load(f"{name}.npz") as ours:
            for key, array in original.items():
                np.testing.assert_array_equal(ours[key], array, strict=True, err_msg=name)


def test_two_loaders_in_one_loop_are_told_apart(tree, cli):
    tree({"train.py": TWO_LOADERS})
    summary = json.loads(cli("--runtime", "train.py", "--output-format", "json").out)
    loops = {each["dataset"]: each for each in summary["loaders"]}
    found = {name: (each["workers"], each["batches"]) for name, each in loops.items()}
    assert found == {"range": (1, 8), "list": (0, 4)}
    assert all(0 < each["start_seconds"] < each["wait_seconds"] for each in loops.values())
    fetches = [each for each in summary["stages"] if each["name"].endswith(".fetch")]
    assert {each["process"]: each["calls"] for each in fetches} == {"workers": 8, "main": 4}


def test_one_rank_of_many_stopped_after_some_batches(tree, cli):
    tree({"train.py": RANKS})
    flags = "--ranks", 5, "--max-batches", 3, "--output-format", "json"
    result = cli("--runtime", "train.py", *flags)
    summary = json.loads(result.out)
    assert (result.code, summary["device"], summary["loaders"][0]["batches"]) == (0, "cuda", 3)
    assert "stopped after 9 batches" in summary["partial"]
    assert 0 < summary["data_wait_share"] <= 1
    stages = json.loads(Path("codedag-out/trace.json").read_text())["stages"]
    assert [e["outputs"][0]["shape"] for e in stages if e["name"] == "numpy.cumprod"] == [[5]]


def test_a_rebuilt_filter_bank_is_planned_and_patched_but_not_reported(tree, cli, monkeypatch):
    tree({"pyproject.toml": "", "bank.py": FILTER_BANK})
    monkeypatch.delenv("CODEDAG_DEVICE", raising=False)
    assert cli("bank.py").code == 0
    expected = runpy.run_path("bank.py")["banks"]
    assert cli("--runtime", "bank.py", "--device", "cpu", "--place-all").code == 0
    with PipelineMigrator.from_json("codedag-out/plan.json") as migrator:
        planned = runpy.run_path("bank.py")["banks"]
    assert migrator.get_call_counts()["librosa.filters.mel"]["device"] == 4
    subprocess.run(["git", "apply", "codedag-out/migration.patch"], check=True)
    assert 'ops.librosa.filters.mel(sr=8000, n_fft=256, n_mels=20, device="cpu")' in (
        Path("bank.py").read_text()
    )
    for banks in (planned, runpy.run_path("bank.py")["banks"]):
        np.testing.assert_array_equal(banks, expected, strict=True)


def test_a_filter_bank_that_changes_is_not_priced_as_if_it_repeated(tree, cli):
    source = FILTER_BANK.replace("n_mels=20", "n_mels=next(bands)")
    tree({"pyproject.toml": "", "bank.py": f"bands = iter(range(9, 20))\n{source}"})
    result = cli("--runtime", "bank.py", "--device", "cpu", "--output-format", "json")
    (stage,) = (e for e in json.loads(result.out)["stages"] if e["name"] == "librosa.filters.mel")
    assert "only where its arguments repeat" in stage["plan_reason"]


POOLED = """\
import time
from multiprocessing.pool import ThreadPool
import numpy as np

def draw(seed):
    return np.random.default_rng(seed).random(9)

def collect(results):
    return [each for each in results]

"""


def pooled(tree, cli, ending):
    tree({"main.py": POOLED + ending})
    return json.loads(cli("--runtime", "main.py", "--output-format", "json").out)


def test_a_wait_for_traced_workers_is_no_work(tree, cli):
    ending = """\
ThreadPool(1).map(draw, range(3))
for _ in range(2):
    collect(ThreadPool(1, time.sleep, [0.3]).imap(draw, range(3)))
"""
    summary = pooled(tree, cli, ending)
    assert not [each for each in summary["stages"] if "Pool" in each["name"]]
    assert "collect" not in summary["advice"]


def test_workers_without_traced_work_are_no_reason_to_change_nothing(tree, cli):
    summary = pooled(tree, cli, "ThreadPool(1).map(np.ones, range(3))")
    assert summary["advice"].startswith("No array work was traced in the workers of")
