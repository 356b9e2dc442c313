"""Calls from code that torch compiles, traces, runs on another stream or leaves no memory."""

import operator

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from torch._subclasses import FakeTensorMode

from codedag_lint import ops
from codedag_lint.ops import _kept
from codedag_lint.ops._kernels.opencv import resize
from tests.ops.harness import assert_same, counts

pytestmark = pytest.mark.usefixtures("unchecked")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_torch_compiles_the_original_and_no_kernel(photo, on_cpu):
    graphs, picture = [], Image.fromarray(photo)

    def compiled(function, **options):
        return torch.compile(function, backend=lambda g, _: graphs.append(g) or g, **options)

    def arrays(x):
        x = ops.numpy.clip(x.numpy(), 0, 1, keep=True)
        return torch.from_numpy(ops.ndarray.astype(x, np.float64))

    def pictures():
        return ops.Image.resize(picture, (9, 9))

    assert_same(compiled(arrays, fullgraph=True)(torch.ones(3)), torch.ones(3).double())
    assert_same(compiled(pictures)(), picture.resize((9, 9)))
    assert len(graphs) == 1


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
def test_a_trace_leaves_nothing_in_the_tables(photo, on_cpu):
    results = []

    def step(x):
        results.append(ops.cv2.resize(photo, (20, 20)))
        return x + 1

    resize._taps.cache_clear()
    with FakeTensorMode(allow_non_fake_inputs=True):
        step(0)
    torch.jit.trace(step, torch.zeros(1), check_trace=False)
    torch.vmap(step)(torch.zeros(1))
    step(0)
    assert_same(results, [cv2.resize(photo, (20, 20))] * 4)
    assert counts("cv2.resize") == (1, {"torch is recording": 3})


def test_a_kept_value_waits_for_the_stream_that_made_it(photo, on_cpu, monkeypatch):
    class Stream:
        def wait_stream(self, other):
            calls.append((self, "waits for", other))

    calls, side, default = [], Stream(), Stream()
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda _, s: calls.append((s, "holds it")))
    monkeypatch.setattr(_kept, "_current_stream", lambda _: side)
    kept = ops.cv2.flip(ops.cv2.flip(photo, 0, keep=True), 0, keep=True)
    monkeypatch.setattr(_kept, "_current_stream", lambda _: default)
    assert_same(ops.cv2.flip(kept, 1), cv2.flip(photo, 1))
    assert calls == [(default, "waits for", side), (default, "holds it")]
    assert counts("cv2.flip") == (3, {})


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("view", ["asarray", "transpose", "flipud", "ravel"])
def test_a_kept_value_is_saved_from_a_full_device(photo, pretend, dtype, view):
    image = photo.astype(dtype)
    kept = getattr(ops.numpy, view)(ops.cv2.rotate(image, 0, keep=True), keep=True)
    expected = getattr(np, view)(cv2.rotate(image, 0))
    pretend.is_full = True
    assert_same(ops.numpy.square(kept), np.square(expected))
    assert_same(ops.operator.iadd(kept, 1), operator.iadd(expected, 1))
    assert counts("numpy.square") == counts("operator.iadd") == (0, {"out of memory": 1})


@pytest.mark.gpu
@needs_cuda
def test_a_chain_across_cuda_streams(photo):
    with torch.cuda.stream(torch.cuda.Stream()):
        kept = ops.cv2.flip(photo, 0, keep=True, device="cuda")
        torch.cuda._sleep(1 << 28)
        kept = ops.cv2.flip(kept, 0, keep=True, device="cuda")
    assert_same(ops.cv2.flip(kept, 1, device="cuda"), cv2.flip(photo, 1))
    assert counts("cv2.flip") == (3, {})


@pytest.mark.gpu
@needs_cuda
def test_a_cuda_graph_is_captured_without_the_kernel(photo):
    total = torch.zeros(1, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        total += int(ops.cv2.flip(photo, 1, device="cuda")[0, 0, 0])
    assert counts("cv2.flip") == (0, {"torch is recording": 1})
