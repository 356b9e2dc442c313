"""Every row of the rule book against the installed libraries, on each kind of device."""

from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import torch

from codedag_lint import ops
from codedag_lint.catalog.operations import operations
from codedag_lint.ops import _array, _dispatch
from codedag_lint.ops._kernels.opencv import borders, resize
from tests.ops.harness import SOURCES, assert_same, case_of, check_kernel, sample
from tests.ops.pretend import PretendDevice
from tests.ops.samples import limits
from tests.ops.samples.draw import mode_value

pytestmark = pytest.mark.usefixtures("kernels_only")
each_operation = pytest.mark.parametrize("source", SOURCES)


def run_samples(source, device, calls, longest=70, first=0):
    """The seeds for which the kernel ran."""
    ran = []
    for seed in range(first, calls):
        try:
            if check_kernel(source, seed, device, longest) is None:
                ran.append(seed)
        except Exception as error:
            error.add_note(f"check_kernel({source!r}, {seed}, {device!r}, {longest})")
            raise
    return ran


def check_every_variant(source, device, thorough=True):
    """Unless it is `thorough`, it ends as soon as each variant has run."""
    variants = operations()[source].variants
    promised = {
        (mode, floating)
        for variant in variants
        for mode in [mode_value(source, name) for name in variant.modes] or [None]
        for floating, parity in enumerate((variant.integer, variant.floating))
        if parity != "none"
    }
    row, limit = operations()[source], limits(source)
    promised -= set(limit.impossible)
    calls = limit.calls or max(120, 25 * len(promised))
    ran = []
    for first in range(0, calls, 30):
        seeds = run_samples(source, device, min(first + 30, calls), first=first)
        ran += seeds
        promised -= {case_of(source, *sample(source, seed)) for seed in seeds}
        if not (promised or thorough):
            return
    assert not promised
    # Only a kept input can be aliased on the device, and most samples are on the host.
    assert len(ran) >= calls * (limit.share or (0.04 if row.aliases or not row.inputs else 0.25))


@each_operation
def test_on_the_cpu(source):
    # The pretend device runs the same arithmetic on every sample.
    check_every_variant(source, "cpu", thorough=False)


@each_operation
def test_on_a_pretend_device(source, pretend):
    check_every_variant(source, pretend.name)


def test_the_pretend_device_is_strict(pretend):
    placed = torch.ones(2).to(pretend.device)
    for mistake in (lambda: placed + torch.ones(2), lambda: (placed + 1) / 3, placed.numpy):
        with pytest.raises(AssertionError):
            mistake()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@each_operation
def test_on_cuda(source):
    check_every_variant(source, "cuda")


@each_operation
def test_float64_is_declined_on_mps(source):
    with PretendDevice("mps:0") as device:
        run_samples(source, device.name, 24 // limits(source).thinning)


@each_operation
def test_inputs_large_enough_for_vector_loops_and_threads(source):
    ran = run_samples(source, "cpu", 8, longest=500)
    assert ran or run_samples(source, "cpu", 40, longest=200)


@contextmanager
def unusual_torch_settings():
    for cache in (_array._cached_constant, borders._sources, resize._taps, resize._nearest):
        cache.cache_clear()
    torch.set_default_dtype(torch.float64)
    torch.use_deterministic_algorithms(True)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.device("meta"), torch.autocast("cpu"), torch.inference_mode():
            yield
    finally:
        torch.set_default_dtype(torch.float32)
        torch.use_deterministic_algorithms(False)
        torch.set_float32_matmul_precision("highest")


@each_operation
def test_torch_settings_change_nothing_and_no_random_number_is_drawn(source):
    before = torch.get_rng_state(), np.random.get_state()[1:3]
    with unusual_torch_settings():
        ran = run_samples(source, "cpu", 16 // limits(source).thinning)
    # The tables cached under those settings serve the ordinary ones too.
    assert ran == run_samples(source, "cpu", 16 // limits(source).thinning)
    if _dispatch.SPECS[source].checked:
        assert torch.equal(before[0], torch.get_rng_state())
        np.testing.assert_equal(before[1], np.random.get_state()[1:3])


@pytest.mark.parametrize(
    "name",
    ["BGR2GRAY", "BGR2HSV", "HSV2BGR", "BGR2YCrCb", "YCrCb2BGR", "BGR2YUV", "YUV2BGR", "BGR2Lab"],
)
def test_colour_conversions_across_the_cube(name):
    colours = np.arange(0, 1 << 24, 37)[: 451 * 1000].astype("<u4")
    cube = colours.view(np.uint8).reshape(1000, 451, 4)[..., :3]
    code = getattr(cv2, f"COLOR_{name}")
    assert_same(ops.cv2.cvtColor(cube, code, device="cpu"), cv2.cvtColor(cube, code))
