"""`--devices`."""

import json
import sys
from dataclasses import asdict

import pytest

from codedag_lint.devices.profile import read_profile


@pytest.fixture
def card(machine, monkeypatch):
    monkeypatch.setattr("codedag_lint.cli.running.find_spec", lambda name: True)
    return machine(cuda=[24])


def test_listing_writes_nothing(cli, card, tmp_path):
    code, out, err = cli("--devices", cwd=tmp_path)
    assert (code, err, list(tmp_path.iterdir())) == (0, "", [])
    assert out.splitlines()[2].split() == ["cuda:0", "Card", "0", "24.0", "GiB", "80", "8.6"]


def test_profiles_are_saved(cli, card, tmp_path):
    out = cli("--devices", "--out", "my out", cwd=tmp_path).out
    assert "--device cuda:0 --device-profile 'my out/cuda-0.profile.json'" in out
    assert "4 GB/s" in out
    code, out, _ = cli("--devices", "--out", "my out", "--output-format", "json", cwd=tmp_path)
    rows = json.loads(out)
    assert code == 0
    assert [(row["device"], row["best"]) for row in rows] == [("cpu", False), ("cuda:0", True)]
    for row in rows:
        assert asdict(read_profile(tmp_path / row["profile_file"])) == row["profile"]


def test_a_failing_device_costs_the_others_nothing(cli, card, tmp_path):
    card.broken.add("cuda:0")
    code, _, err = cli("--devices", "--out", tmp_path, "--quiet")
    assert (code, err) == (1, "error: Cannot measure `cuda:0`: CUDA error: out of memory.\n")
    assert [path.name for path in tmp_path.iterdir()] == ["cpu.profile.json"]


def test_bad_usage(cli, card, tree):
    tree({"file": "mine"})
    code, out, err = cli("--devices", "--out", "file")
    assert (code, out) == (2, "") and "Cannot write `file`" in err
    assert cli("--devices", "--output-format", "sarif").code == 2


def test_without_torch(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    code, out, err = cli("--devices", "--output-format", "json")
    assert (code, [row["device"] for row in json.loads(out)]) == (0, ["cpu"])
    assert "torch cannot be imported" in err
    code, _, err = cli("--devices", "--out", tmp_path)
    assert code == 2 and "needs torch" in err
