"""Where a batch is finished, and what that costs in copies."""

import textwrap

import pytest
import torch

from codedag_lint.ops._tails import columns
from tests.tails.harness import assert_same, batches, counted
from tests.tails.programs import IDIOMS, LOADER, PLAIN

LOOP = """
def train(device, **options):
    seen = []
    for images, _ in DataLoader(Data(), batch_size=4, **options):
        seen.append(images.to(device))
    return seen
"""


@pytest.fixture
def uploads(pretend, monkeypatch):
    """The type of each tensor that is uploaded."""
    seen, move = [], pretend._move

    def noting(tensor, to_device):
        before = pretend.uploads
        moved = move(tensor, to_device)
        seen.extend([tensor.dtype] * (pretend.uploads - before))
        return moved

    monkeypatch.setattr(pretend, "_move", noting)
    return seen


@pytest.mark.parametrize("workers", [0, 2])
def test_a_batch_costs_one_upload_of_uint8(workers, versions, accelerator, uploads, unchecked):
    original, fixed = versions(PLAIN + LOOP)
    fixed.train(accelerator.device)  # The table is cached on the device.
    uploads.clear()
    actual = fixed.train(accelerator.device, num_workers=workers)
    assert (uploads, accelerator.downloads) == ([torch.uint8] * 3, 0)
    assert_same([each.cpu() for each in actual], original.train("cpu"))


def test_drawn_parameters_travel_in_the_same_upload(versions, pretend, uploads):
    _, fixed = versions(
        textwrap.dedent(IDIOMS["flips, turns, tables and gains that are drawn"]) + LOADER
    )
    batches(fixed.loader())
    assert uploads == [torch.uint8] * 3


def test_auto_leaves_on_the_host_what_the_loop_does_not_send(versions, accelerator):
    original, fixed = versions(PLAIN + LOADER)
    assert_same(batches(fixed.loader()), batches(original.loader()))
    assert (accelerator.uploads, counted()) == (0, {"finished on the host": 3})


def test_auto_waits_for_each_rank_to_choose_its_device(versions, accelerator, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    _, fixed = versions(PLAIN + LOOP)
    fixed.train("cpu")
    assert (accelerator.uploads, counted()) == (0, {"finished on the host": 3})


@pytest.mark.parametrize("reason", ["out of memory", "self-check mismatch"])
def test_the_cpu_takes_over_from_a_device_that_fails(reason, versions, pretend, monkeypatch):
    def upload(host, device):
        if device.type != "cpu" and reason == "out of memory":
            raise RuntimeError(reason)
        return host.to(device) if device.type == "cpu" else host.to(device) ^ 1

    original, fixed = versions(PLAIN + LOADER)
    monkeypatch.setattr(columns, "_uploaded", upload)
    with pytest.warns(RuntimeWarning, match="the CPU will do that"):
        actual = batches(fixed.loader())
    assert_same(actual, batches(original.loader()))
    assert counted() == {reason: 3}


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", IDIOMS)
def test_on_cuda(name, versions, monkeypatch):
    original, fixed = versions(textwrap.dedent(IDIOMS[name]) + LOADER)
    monkeypatch.setenv("CODEDAG_DEVICE", "cuda")
    assert_same(batches(fixed.loader(pin_memory=True)), batches(original.loader(pin_memory=True)))
    assert counted() == {"device": 3}


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_batch_from_pinning_workers_stays_on_cuda(versions):
    original, fixed = versions(PLAIN + LOOP)
    model = torch.zeros(1, device="cuda")
    actual = fixed.train(model.device, num_workers=2, pin_memory=True)
    assert_same([each.cpu() for each in actual], original.train("cpu"))
    assert counted() == {"device": 3}
