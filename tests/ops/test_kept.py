"""Values kept on the device."""

import copy
import operator
import pickle

import cv2
import numpy as np
import pytest
import torch

from codedag_lint import ops
from codedag_lint.ops._kept import content, follow, to_host
from codedag_lint.ops._kernels.arrays import layout
from tests.ops.harness import assert_same, counts, functions

MEAN = np.float32([0.485, 0.456, 0.406])
CURVE = np.arange(256, dtype=np.uint8)[::-1].copy()


def normalise(call, image):
    image = call("cv2.resize", image, (40, 30))
    image = call("cv2.GaussianBlur", image, (5, 5), 0)
    image = call("cv2.cvtColor", image, cv2.COLOR_BGR2RGB)
    image = call("numpy.ndarray.astype", image, np.float32)
    image = call("operator.itruediv", image, 255)
    image = call("operator.sub", image, MEAN)
    image = call("numpy.ndarray.transpose", image, 2, 0, 1)
    return call("numpy.ndarray.copy", image)


def letterbox(call, image):
    hue, *others = call("cv2.split", call("cv2.cvtColor", image, cv2.COLOR_BGR2HSV))
    image = call("cv2.merge", [hue, *(call("cv2.LUT", plane, CURVE) for plane in others)])
    image = call("cv2.cvtColor", image, cv2.COLOR_HSV2BGR)
    image = call("cv2.resize", image, (27, 20), interpolation=cv2.INTER_AREA)
    image = call("cv2.copyMakeBorder", image, 3, 4, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)
    return call("cv2.flip", image, 1)


def binarise(call, image):
    grey = call("cv2.medianBlur", call("cv2.cvtColor", image, cv2.COLOR_BGR2GRAY), 3)
    _, ink = call("cv2.threshold", grey, 127, 255, cv2.THRESH_BINARY)
    return call("cv2.morphologyEx", ink, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def keeping(source, *args, **kwargs):
    return functions(source)[0](*args, **kwargs, keep=True)


def originally(source, *args, **kwargs):
    return functions(source)[1](*args, **kwargs)


@pytest.mark.parametrize("chain", [normalise, letterbox, binarise])
def test_a_chain_has_one_upload_and_one_download(chain, photo, pretend, kernels_only):
    chain(keeping, photo)  # This uploads the tables.
    pretend.uploads = pretend.downloads = 0
    assert_same(to_host(chain(keeping, photo)), chain(originally, photo))
    assert (pretend.uploads, pretend.downloads) == (1, 1)


def test_a_declined_call_uploads_nothing(photo, pretend):
    ops.cv2.GaussianBlur(photo.astype(np.int16), (3, 3), 0)
    ops.ndarray.transpose(photo)
    assert (pretend.uploads, pretend.downloads) == (0, 0)


def test_a_fallback_downloads_its_inputs(photo, pretend):
    handle = ops.cv2.flip(photo, 1, keep=True)
    flipped = cv2.flip(photo, 1)
    luv = ops.cv2.cvtColor(src=handle, code=cv2.COLOR_BGR2Luv, keep=True)
    assert_same(luv, cv2.cvtColor(flipped, cv2.COLOR_BGR2Luv))
    planes = ops.cv2.split(handle, keep=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CODEDAG_DEVICE", "off")
        assert_same(ops.cv2.merge(planes), flipped)


def test_a_handle_follows_a_change_of_device(photo, pretend, kernels_only, monkeypatch):
    handle = ops.cv2.flip(photo, 1, keep=True)
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    assert_same(ops.cv2.flip(handle, 1), photo)
    assert pretend.downloads == 1


@pytest.mark.parametrize("rows", [2, 48], ids=["small", "large"])
def test_a_kept_value_is_a_snapshot(photo, rows, on_cpu, kernels_only):
    image = photo[:rows]
    expected = image.copy()
    handles = [
        ops.cv2.resize(image, (64, rows), keep=True),
        ops.cv2.medianBlur(image, 1, keep=True),
        ops.ndarray.copy(image, keep=True),
        ops.ndarray.astype(image, np.uint8, keep=True),
    ]
    planes = ops.cv2.split(image, keep=True)
    image[:] = 0
    assert_same(ops.cv2.merge(planes), expected)
    for handle in handles:
        ops.ndarray.copy(handle)[:] = 0
        assert_same(ops.ndarray.copy(handle), expected)


@pytest.mark.parametrize("seed", range(40))
def test_writes_show_in_every_view_of_a_kept_value(seed, on_cpu, unchecked):
    """A random program of views and writes. Each step stays, comes back or falls back."""
    rng = np.random.default_rng(seed)
    theirs = [rng.random((2, 3, 4), np.float32)]
    ours = [ops.ndarray.copy(theirs[0], keep=True)]
    for _ in range(8):
        source, args, kwargs = [
            ("numpy.transpose", (rng.permutation(3).tolist(),), {}),
            ("numpy.ascontiguousarray", (), {}),
            ("numpy.ndarray.astype", (np.float32,), {"copy": False}),
            ("operator.iadd", (1,), {}),
            ("operator.imul", ([2],), {}),
            ("operator.imul", (0.5,), {}),
        ][rng.integers(6)]
        function, original = functions(source)
        chosen = rng.integers(len(ours))
        ours.append(function(ours[chosen], *args, **kwargs, keep=rng.random() < 0.85))
        theirs.append(original(theirs[chosen], *args, **kwargs))
    for actual, expected in zip(ours, theirs, strict=True):
        assert_same(to_host(actual), expected)


def test_a_handle_as_the_destination(photo, on_cpu):
    handle = ops.ndarray.copy(photo, keep=True)
    ops.cv2.flip(handle, 0, dst=handle)
    assert_same(ops.cv2.flip(handle, 0), photo)
    assert counts("cv2.flip")[0] == 1


@pytest.mark.parametrize(
    "use",
    [
        lambda value: value.shape,
        lambda value: value[0],
        lambda value: value + 1,
        lambda value: np.ones(3) * value,
        lambda value: value == 0,
        lambda value: f"{value}",
        lambda value: isinstance(value, np.ndarray),
        lambda value: hasattr(value, "dtype"),
        lambda value: np.stack([value, value]),
        lambda value: operator.setitem(value, 0, 1),
        *(bool, len, list, hash, float, str, np.asarray, np.mean),
        *(torch.as_tensor, copy.copy, pickle.dumps),
    ],
)
def test_any_other_use_is_an_error(use, photo, on_cpu):
    handle = ops.cv2.flip(photo, 1, keep=True)
    with pytest.raises(ops.KeptValueError, match="Remove `keep=True`"):
        use(handle)


def test_a_debugger_can_show_a_handle(photo, on_cpu):
    handle = ops.ndarray.transpose(ops.cv2.flip(photo, 1, keep=True), keep=True)
    assert repr(handle) == "<uint8 array of shape (3, 64, 48), kept by keep=True>"


@pytest.mark.parametrize("keep", [False, True])
def test_a_write_through_a_reversed_part_reaches_the_base(photo, on_cpu, kernels_only, keep):
    base = ops.ndarray.copy(photo, keep=True)
    alias = layout.view(content(base), lambda a: a[:9][::-1], lambda t: t[:9].flip(0))
    part = follow(base, alias, on_device=True)
    assert_same(ops.ndarray.copy(part, "K"), photo[:9][::-1].copy("K"))
    result = ops.operator.iadd(part, photo[9:18], keep=keep)
    photo[:9][::-1] += photo[9:18]
    assert_same(to_host(result), photo[:9][::-1])
    assert_same(to_host(base), photo)


def test_a_scalar_is_never_kept(photo, on_cpu):
    assert_same(ops.numpy.mean(photo, keep=True), photo.mean())
    assert counts("numpy.mean") == (1, {})


def test_a_creator_moves_only_to_be_kept(photo, pretend):
    assert_same(ops.numpy.zeros((2, 3), device="cpu"), np.zeros((2, 3)))
    canvas = ops.numpy.zeros(photo.shape, np.uint8, keep=True)
    assert pretend.uploads == 0
    assert_same(ops.operator.add(canvas, photo), photo)
    assert counts("numpy.zeros") == (1, {"result not kept": 1})


def test_numpys_own_device_keyword_chooses_no_device():
    assert_same(ops.numpy.zeros(3, device="cpu", keep=True), np.zeros(3))
