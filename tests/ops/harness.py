"""Runs one call both ways, and says how the two differ."""

import operator
import warnings

import cv2
import numpy as np

from codedag_lint import ops
from codedag_lint.catalog.operations import operations
from codedag_lint.ops import _devices, _reasons
from codedag_lint.ops._array import Array
from codedag_lint.ops._kept import KeptOnDevice, to_host

LIBRARIES = {"cv2": cv2, "numpy": np, "ndarray": np.ndarray, "operator": operator}


def functions(source):
    """The function under `ops`, and the original."""
    namespace, name = operations()[source].kernel.split(".")
    return getattr(getattr(ops, namespace), name), getattr(LIBRARIES[namespace], name)


def kept(host, device="cpu"):
    """A handle that stands for `host`, which must have no gaps."""
    array = Array.on_host(host)
    array.device = _devices.resolve(device)
    return KeptOnDevice(array.share())


def stated_parity(source, args, kwargs):
    """What the rule book promises for this call, and the tolerance."""
    spec = operations()[source]
    arguments = dict(zip(spec.parameters, args, strict=False)) | kwargs
    variants = spec.variants
    if spec.mode:
        mode = arguments.get(spec.mode, getattr(cv2, spec.default_mode, None))
        variants = [v for v in variants if mode in [getattr(cv2, name) for name in v.modes]]
    variant = (variants or spec.variants)[0]  # Only flags joined by | are in no single variant.
    floating = getattr(args[0], "dtype", np.dtype(int)).kind == "f"
    parity = variant.floating if floating else variant.integer
    return parity, float(variant.tolerance.split()[0]) if parity == "approximate" else 0


def assert_same(actual, expected, parity="exact", tolerance=0):
    assert type(actual) is type(expected)
    if isinstance(expected, tuple):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs, parity, tolerance)
        return
    if not isinstance(expected, np.ndarray):
        assert actual == expected
        return
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    long_axes = np.array(expected.shape) > 1
    assert np.array_equal(
        np.array(actual.strides)[long_axes], np.array(expected.strides)[long_axes]
    )
    assert actual.flags.writeable == expected.flags.writeable
    if parity == "exact":
        assert actual.tobytes() == expected.tobytes(), f"{(actual != expected).sum()} values differ"
        return
    error = np.abs(actual.astype(float) - expected).max()
    assert error <= (tolerance if parity == "approximate" else 1e-5 * np.abs(expected).max())


def _has_no_gaps(value):
    return (
        isinstance(value, np.ndarray)
        and value.ndim
        and value.size
        and value.dtype != "uint32"
        and value.flags.writeable
        and value.strides == value.copy("K").strides
    )


def check_sample(source, generate, device, use_handles):
    """Check one call with fallback off. Gives None if the kernel ran, or why it declined."""
    function, original = functions(source)
    args, kwargs = generate()
    pristine, _ = generate()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            expected = original(*generate()[0], **kwargs)
    except Exception as error:
        expected = error

    given = list(args)
    if use_handles and _has_no_gaps(args[0]):
        given[0] = kept(args[0], device)
    try:
        actual = function(*given, **kwargs, device=device, keep=use_handles, approximate=True)
    except _reasons.Declined as declined:
        if declined.__cause__ and declined.reason == _reasons.DEVICE_ERROR:
            raise
        return declined.reason

    assert not isinstance(expected, Exception), f"the original raises {expected!r}"
    actual = to_host(actual)
    assert_same(actual, expected, *stated_parity(source, args, kwargs))
    for before, after in zip(pristine, args, strict=True):
        if isinstance(after, np.ndarray):
            assert before.tobytes() == after.tobytes()
            assert not isinstance(actual, np.ndarray) or not np.shares_memory(actual, after)
    return None
