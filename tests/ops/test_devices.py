"""Which device a call gets."""

import cv2
import numpy as np
import pytest
import torch

from codedag_lint import ops
from codedag_lint.ops import _devices, _process
from tests.ops.harness import assert_same, counts

LARGE = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)


@pytest.fixture
def accelerator(pretend, monkeypatch):
    """`auto` finds the pretend device."""
    monkeypatch.delenv("CODEDAG_DEVICE")
    monkeypatch.setattr(_devices, "_accelerator", lambda: pretend.device)
    return pretend


def flip(image, **options):
    assert_same(ops.cv2.flip(image, 1, **options), cv2.flip(image, 1))
    return counts("cv2.flip")


def test_auto_moves_only_large_arrays(accelerator, photo):
    flip(photo)
    assert flip(LARGE) == (1, {"too small": 1})
    assert accelerator.uploads == 1


def test_a_small_kept_value_stays_on_the_device(accelerator):
    ops.cv2.flip(ops.cv2.resize(LARGE, (4, 4), keep=True), 1)
    assert counts("cv2.flip") == (1, {})


@pytest.mark.parametrize("device", ["cpu", "cpu:0", " CPU", torch.device("cpu")])
def test_a_named_device_takes_any_size(photo, device):
    assert flip(photo[:1, :2], device=device) == (1, {})


def test_the_variable_overrides_the_argument(photo, monkeypatch):
    monkeypatch.setenv("CODEDAG_DEVICE", "off")
    assert flip(photo, device="cpu") == (0, {"off": 1})
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    assert flip(photo, device="off") == (1, {"off": 1})


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta"])
def test_an_unusable_device_gives_one_message(photo, monkeypatch, name):
    monkeypatch.setenv("CODEDAG_DEVICE", name)
    with pytest.warns(RuntimeWarning, match=f"cannot use the device '{name}'.*CODEDAG") as caught:
        flip(photo)
        flip(photo)
    assert sum("codedag" in str(warning.message) for warning in caught) == 1
    assert counts("cv2.flip") == (0, {"unusable device": 2})


def test_auto_stays_out_of_a_loader_worker(accelerator, monkeypatch):
    monkeypatch.setattr(torch.utils.data, "get_worker_info", object)
    assert flip(LARGE) == (0, {"DataLoader worker": 1})


@pytest.mark.parametrize("device", ["auto", "lazy:0"])
def test_no_accelerator_is_used_after_a_fork(accelerator, monkeypatch, device):
    monkeypatch.setattr(_process, "forked", True)
    assert flip(LARGE, device=device) == (0, {"forked process": 1})


@pytest.mark.parametrize(
    ("rank", "started", "current", "chosen"),
    [("0", False, 0, False), ("1", True, 0, False), ("1", True, 1, True), ("0", True, 0, True)],
)
def test_under_a_launcher_the_program_chooses_first(
    accelerator, monkeypatch, rank, started, current, chosen
):
    monkeypatch.setenv("LOCAL_RANK", rank)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: started)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _device: 0)
    assert flip(LARGE) == ((1, {}) if chosen else (0, {"device not chosen": 1}))
