"""Runs one call both ways, and says how the two differ."""

import operator
import warnings

import cv2
import numpy as np

from codedag_lint import ops
from codedag_lint.catalog.operations import operations
from codedag_lint.ops import _devices, _reasons, _stats
from codedag_lint.ops._array import Array
from codedag_lint.ops._kept import KeptOnDevice, keep, to_host
from tests.ops.samples import GENERATORS, Draw

LIBRARIES = {"cv2": cv2, "numpy": np, "ndarray": np.ndarray, "operator": operator}
#: Every row of the rule book that has a kernel.
SOURCES = [source for source, spec in operations().items() if spec.kernel]


def functions(source):
    """The function under `ops`, and the original."""
    namespace, name = operations()[source].kernel.split(".")
    return getattr(getattr(ops, namespace), name), getattr(LIBRARIES[namespace], name)


def sample(source, seed, longest=70):
    with np.errstate(all="ignore"):
        return GENERATORS[source](Draw(seed, longest))


def counts(source):
    """How many calls ran on the device, and the reasons for the others."""
    row = _stats.snapshot().get(source, {"device": 0, "reasons": {}})
    return row["device"], row["reasons"]


def outcome(function, *args, **kwargs):
    """The result, or the exception. A warning counts as an exception."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            return function(*args, **kwargs)
    except Exception as error:
        return error


def kept(value, device="cpu"):
    """`value` with a handle in place of each array that a kernel could have returned."""
    if type(value) in (list, tuple):
        return type(value)(kept(item, device) for item in value)
    if not isinstance(value, np.ndarray) or not value.ndim or not value.size:
        return value
    if not value.flags.writeable or value.strides != value.copy("K").strides:
        return value
    array = Array.on_host(value)
    array.device = _devices.resolve(device)
    try:
        return keep(array.share())
    except _reasons.Declined:
        return value


def with_handles(source, args, device="cpu"):
    inputs = len(operations()[source].inputs)
    return (*kept(args[:inputs], device), *args[inputs:])


def case_of(source, args, kwargs):
    """The call's mode, and whether its input is float."""
    spec = operations()[source]
    arguments = dict(zip(spec.parameters, args, strict=False)) | kwargs
    first = args[0][0] if type(args[0]) in (list, tuple) else args[0]
    mode = arguments.get(spec.mode, getattr(cv2, spec.default_mode, None))
    return mode, np.asarray(first).dtype.kind == "f"


def stated_parity(source, args, kwargs):
    """What the rule book promises for this call, and the tolerance."""
    mode, floating = case_of(source, args, kwargs)
    variants = operations()[source].variants
    listing = [row for row in variants if mode in [getattr(cv2, name) for name in row.modes]]
    variant = (listing or variants)[0]  # Only flags joined by | are in no single variant.
    parity = variant.floating if floating else variant.integer
    return parity, float(variant.tolerance.split()[0]) if parity == "approximate" else 0


def assert_same(actual, expected, parity="exact", tolerance=0):
    assert type(actual) is type(expected), f"{actual!r} is not like {expected!r}"
    if isinstance(expected, Exception):
        assert str(actual) == str(expected)
    elif isinstance(expected, tuple):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs, parity, tolerance)
    elif isinstance(expected, np.ndarray):
        assert _layout(actual) == _layout(expected), f"{_layout(actual)} != {_layout(expected)}"
        if actual.tobytes() != expected.tobytes():
            assert parity != "exact", f"{(actual != expected).sum()} values differ"
            error = np.abs(actual.astype(float) - expected).max()
            limit = tolerance if parity == "approximate" else 1e-5 * np.abs(expected).max()
            assert error <= limit, f"the error is {error}, and the limit {limit}"
    else:
        assert actual == expected, f"{actual} != {expected}"


def _layout(array):
    # The stride of an axis of length 1 addresses nothing.
    strides = [step for step, length in zip(array.strides, array.shape, strict=True) if length > 1]
    return array.shape, array.dtype, strides, array.flags.writeable


def check_kernel(source, seed, device, longest=70):
    """Check one call, with fallback off. Gives None if the kernel ran, or why it declined.

    Odd seeds pass handles and ask for one.
    """
    function, original = functions(source)
    args, kwargs = sample(source, seed, longest)
    their_args, _ = sample(source, seed, longest)
    given = with_handles(source, args, device) if seed % 2 else args
    try:
        actual = function(*given, **kwargs, device=device, keep=seed % 2 == 1, approximate=True)
    except _reasons.Declined as declined:
        if declined.reason == _reasons.DEVICE_ERROR:
            raise
        return declined.reason

    last = actual[-1] if type(actual) is tuple else actual
    assert type(last) is (KeptOnDevice if seed % 2 else np.ndarray)
    actual = to_host(actual)
    expected = outcome(original, *their_args, **kwargs)
    assert_same(actual, expected, *stated_parity(source, args, kwargs))
    for ours, theirs in zip(map(to_host, given), their_args, strict=True):
        if isinstance(theirs, np.ndarray):
            assert ours.tobytes() == theirs.tobytes(), "an input differs after the call"
            assert type(actual) is tuple or not np.shares_memory(actual, ours)
    return None
