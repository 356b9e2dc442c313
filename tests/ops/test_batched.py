"""The batched form of every operation equals a loop over the original."""

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from codedag_lint import ops
from codedag_lint.catalog.operations import operations
from codedag_lint.ops import _attempt, _dispatch
from codedag_lint.ops._kept import to_host
from tests.ops.harness import (
    SOURCES,
    assert_same,
    by_name,
    counts,
    functions,
    input_names,
    map_inputs,
    outcome,
    sample,
    stated_tolerance,
)
from tests.ops.samples import limits

pytestmark = pytest.mark.usefixtures("unchecked")


def varied(value):
    """Other values in the same shape."""
    if type(value) in (list, tuple):
        return type(value)(map(varied, value))
    if isinstance(value, Image.Image):
        return value.transpose(Image.Transpose.ROTATE_180)
    return np.roll(value, 1, 0) if type(value) is np.ndarray and value.ndim else value


def stacked(results):
    if type(results[0]) in (list, tuple):
        return type(results[0])(stacked(part) for part in zip(*results, strict=True))
    if type(results[0]) is torch.Tensor:
        return torch.stack(results).contiguous()
    return np.ascontiguousarray(np.stack(results))


def batch_call(source, seed, stack):
    """The batch, and a function that gives the arguments with a value in its place."""
    args, kwargs = sample(source, seed, longest=24)
    name = (input_names(source) or operations()[source].parameters or [""])[0]
    item = by_name(source, args, kwargs).get(name)
    batch = [item, varied(item)]
    if item is None or (stack and not (type(item) is np.ndarray and item.ndim)):
        return None, None
    return (
        np.stack(batch) if stack else batch,
        lambda value: map_inputs(lambda _: value, source, args, kwargs, [name]),
    )


def looped(original, batch, call_with, stack):
    results = [original(*args, **kwargs) for args, kwargs in map(call_with, batch)]
    return stacked(results) if stack else results


@pytest.mark.parametrize("stack", [False, True], ids=["list", "stacked"])
@pytest.mark.parametrize("source", SOURCES)
def test_equals_a_loop(source, stack, pretend):
    function, original = functions(source)
    for seed in range(30 // limits(source).thinning):
        batch, call_with = batch_call(source, seed, stack)
        if batch is None:
            continue
        tolerance = stated_tolerance(source, *call_with(batch[0]))
        expected = outcome(looped, original, *batch_call(source, seed, stack), stack)
        args, kwargs = call_with(batch)
        actual = outcome(function.batched, *args, **kwargs, approximate=True)
        assert_same(actual, expected, tolerance)
    on_device, reasons = counts(source)
    assert "device error" not in reasons
    spec = _dispatch.SPECS[source]
    assert on_device or not reasons or spec.aliases or not spec.inputs


@pytest.fixture
def photos():
    return np.random.default_rng(0).integers(0, 256, (5, 48, 64, 3), np.uint8)


def copies(device, work):
    work()  # This uploads the tables.
    device.uploads = device.downloads = 0
    return work(), (device.uploads, device.downloads)


def test_a_chain_is_one_run_of_each_kernel(photos, pretend, kernels_only, monkeypatch):
    def chain():
        batch = ops.cv2.resize.batched(photos, (40, 30), keep=True)
        batch = ops.cv2.GaussianBlur.batched(batch, (5, 5), 0, keep=True)
        batch = ops.cv2.cvtColor.batched(batch, cv2.COLOR_BGR2RGB, keep=True)
        return ops.operator.truediv.batched(batch, 255)

    runs, run_kernel = [], _attempt.run_kernel
    monkeypatch.setattr(_attempt, "run_kernel", lambda call: runs.append(1) or run_kernel(call))
    actual, moved = copies(pretend, chain)
    blurred = [cv2.GaussianBlur(cv2.resize(photo, (40, 30)), (5, 5), 0) for photo in photos]
    assert_same(actual, stacked([cv2.cvtColor(each, cv2.COLOR_BGR2RGB) / 255 for each in blurred]))
    assert (moved, len(runs)) == ((1, 1), 2 * 4)


def test_items_of_different_sizes_travel_together(photos, pretend, kernels_only):
    items = [photo[index:, : 60 - index] for index, photo in enumerate(photos)]
    actual, moved = copies(pretend, lambda: ops.cv2.medianBlur.batched(items, 3))
    assert_same(actual, [cv2.medianBlur(item, 3) for item in items])
    assert moved == (1, 1)
    images = list(map(Image.fromarray, items))
    actual, moved = copies(pretend, lambda: ops.ImageOps.mirror.batched(images))
    assert_same(actual, list(map(ImageOps.mirror, images)))
    assert moved == (1, 1)


@pytest.mark.parametrize("setting", ["off", "lazy:0"])
@pytest.mark.parametrize("home", ["cpu", "lazy:0"])
def test_a_tensor_gives_tensors_on_its_own_device(photos, pretend, monkeypatch, setting, home):
    monkeypatch.setenv("CODEDAG_DEVICE", setting)
    batch = torch.from_numpy(photos).to(home)
    actual, moved = copies(pretend, lambda: ops.cv2.threshold.batched(batch, 99, 255, 0))
    assert [part.device for part in actual] == [torch.device(home)] * 2
    expected = stacked([cv2.threshold(photo, 99, 255, 0) for photo in photos])
    assert_same(tuple(part.cpu().numpy() for part in actual), expected)
    assert counts("cv2.threshold")[0] == (0 if setting == "off" else 2)
    assert moved[1] == 0 or home != setting


def test_a_kept_tensor_comes_back_as_a_tensor(photos, on_cpu):
    batch = torch.from_numpy(photos)
    flipped = ops.cv2.flip.batched(batch, 1, keep=True)
    assert_same(ops.cv2.flip.batched(flipped, 1), batch)
    assert_same(to_host(flipped), batch.flip(2))


def test_a_faint_item_is_not_hidden_by_a_bright_one(on_cpu):
    stripes = np.tile(np.float32([1, -1]), (20, 10))
    ops.cv2.GaussianBlur.batched(np.stack([stripes, abs(stripes) * 1e3]), (0, 0), 2)
    assert counts("cv2.GaussianBlur") == (0, {"unsupported values": 1})


def test_what_is_not_a_batch(on_cpu):
    assert ops.cv2.flip.batched([], 1) == []
    with pytest.raises(TypeError, match="an array, a tensor or a list"):
        ops.cv2.flip.batched(None, 1)
