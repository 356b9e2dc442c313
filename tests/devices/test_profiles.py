"""Measuring devices, and the file that holds the result."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import torch

from codedag_lint import DeviceProfiler
from codedag_lint.devices.detection import DeviceError
from codedag_lint.devices.profile import (
    Profile,
    ProfileError,
    read_profile,
    typical,
    write_profile,
)

GIB = 2**30
CUDA = pytest.param(
    "cuda:0",
    marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")],
)


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_a_real_device_is_measured_and_the_random_stream_is_kept(device):
    profiler, state = DeviceProfiler(), torch.get_rng_state()
    with torch.device("meta"):
        profile = Profile(**profiler.run_benchmark(device=device))
    assert (profile.device, profile.measured) == (device, True)
    assert torch.equal(torch.get_rng_state(), state)
    memory = profiler.get_memory_info(device)
    assert 0 < memory["free"] <= memory["total"] == memory["used"] + memory["free"]
    expected = (0, 0) if device == "cpu" else torch.cuda.get_device_capability(0)
    assert profiler.get_compute_capability(device) == expected


@pytest.mark.parametrize("device", ["cpu", "cuda:1", "xpu:0", "mps"])
def test_known_speeds_are_recovered(machine, device):
    known = machine(cuda=[8, 8], xpu=[8], mps=True)
    profile = DeviceProfiler().profile(device)
    upload = known.download if device == "cpu" else known.upload
    expected = [known.launch, known.launch, upload, known.download, known.memory, known.flops]
    assert [*vars(profile).values()][3:] == pytest.approx(expected, rel=0.01)


def test_a_full_card_is_given_little(machine):
    known = machine(cuda=[0.25])
    DeviceProfiler().profile()
    assert 0 < known.largest <= GIB / 16 / 8


def test_memory_and_capability(machine):
    known, profiler = machine(cuda=[8], xpu=[4], mps=True), DeviceProfiler()
    assert profiler.get_compute_capability() == (8, 6)
    memory = {"device": "cuda:0", "total": 8 * GIB, "used": 6 * GIB, "free": 2 * GIB}
    assert profiler.get_memory_info() == memory
    assert profiler.get_memory_info("mps")["free"] == 11 * GIB
    del known.xpu.mem_get_info
    assert profiler.get_memory_info("xpu")["free"] == 3 * GIB


def test_a_machine_with_only_a_cpu(machine):
    machine()
    profiler = DeviceProfiler()
    assert profiler.get_compute_capability() == (0, 0)
    assert profiler.get_memory_info()["device"] == "cpu"
    with pytest.raises(DeviceError, match="There is no `cuda:0` here, only cpu"):
        profiler.profile("cuda:0")
    with pytest.warns(RuntimeWarning, match="only cpu. Nothing was measured"):
        absent = profiler.run_benchmark(device="cuda:0")
    assert absent["measured"] is False
    assert {key for key, value in absent.items() if value} == {"device", "error"}
    with pytest.raises(DeviceError, match="`gpu` is not a device"):
        profiler.run_benchmark("gpu")


def test_the_typical_devices_are_as_documented():
    manual = Path(__file__).parents[2].joinpath("docs/devices.md").read_text("utf-8")
    scales = [1e-6, 1e-6, 1e9, 1e9, 1e9, 1e9]
    for kind in ("cuda", "xpu", "mps", "cpu"):
        cells = re.search(rf"^\| `{kind}` \|(.*)\|$", manual, re.MULTILINE)[1].split("|")
        figures = [float(c.replace(",", "")) * s for c, s in zip(cells, scales, strict=True)]
        _, device, measured, *rest = vars(typical(f"{kind}:0")).values()
        assert (device, measured, rest) == (f"{kind}:0", False, pytest.approx(figures))
    assert typical("hpu").flops == typical("cuda").flops


def test_a_profile_replaces_only_a_profile(tmp_path):
    path, profile = tmp_path / "new" / "a.json", replace(typical("mps"), name="显卡", measured=True)
    write_profile(typical("cuda"), path)
    write_profile(profile, path)
    assert read_profile(path) == profile
    path.write_text("my notes")
    with pytest.raises(ProfileError, match="left alone"):
        write_profile(profile, path)
    assert path.read_text() == "my notes"
    with pytest.raises(ProfileError, match="Cannot write"):
        write_profile(profile, path / "below")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"\xff{", "not JSON"),
        (b"[" * 50_000, "not JSON"),
        (b" " * 100_000, "too large"),
        (b"[]", "not a JSON object"),
        (b'{"version": 1}', "no `name`"),
        ({"version": True}, 'needs `"version": 1`'),
        ({"version": 2, "new": 1}, "reads up to 1"),
        ({"flop": 1}, "unknown key, 'flop'"),
        ({"flops": 0}, "`flops` must be a number"),
        ({"flops": True}, "`flops` must be a number"),
        ({"flops": 10**400}, "`flops` must be a number"),
        ({"launch_seconds": float("nan")}, "`launch_seconds` must be a number"),
        ({"measured": "no"}, "`measured` must be true or false"),
        ({"device": 0}, "`device` must be text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_profiles(tmp_path, content, message):
    if isinstance(content, dict):
        content = json.dumps({"version": 1, **asdict(typical("cuda")), **content}).encode()
    if content is not None:
        (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ProfileError, match=rf"bad\.json.*{message}"):
        read_profile(tmp_path / "bad.json")
