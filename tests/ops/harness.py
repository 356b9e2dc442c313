"""Runs one call both ways, and says how the two differ."""

import pkgutil
import warnings
from functools import reduce

import numpy as np
import torch
from PIL import Image

from codedag_lint import ops
from codedag_lint.catalog.operations import operations
from codedag_lint.ops import _devices, _dispatch, _reasons, _stats, _tolerance
from codedag_lint.ops._array import Array
from codedag_lint.ops._forms import Picture
from codedag_lint.ops._kept import KeptOnDevice, keep, to_host
from codedag_lint.ops._namespaces import CLASSES
from tests.ops.samples import GENERATORS
from tests.ops.samples.draw import Draw, mode_value

#: Every row of the rule book whose kernel is declared under the row's own name.
SOURCES = [source for source, row in operations().items() if row.kernel and _dispatch.find(source)]
BULK = (np.ndarray, Image.Image, torch.Tensor)


def functions(source):
    """The function under `ops`, and the original."""
    function = reduce(getattr, operations()[source].kernel.split("."), ops)
    owner, _, name = source.rpartition(".")
    if owner in CLASSES:
        return function, lambda self, /, *args, **kwargs: getattr(self, name)(*args, **kwargs)
    return function, pkgutil.resolve_name(source)


def sample(source, seed, longest=70):
    with np.errstate(all="ignore"):
        return GENERATORS[source](Draw(seed, longest))


def counts(source):
    """How many calls ran on the device, and the reasons for the others."""
    row = _stats.snapshot().get(source, {"device": 0, "reasons": {}})
    return row["device"], row["reasons"]


def outcome(function, *args, **kwargs):
    """The result, or the exception. A warning counts as one. NumPy's random stream is put back."""
    state = np.random.get_state()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            return function(*args, **kwargs)
    except Exception as error:
        return error
    finally:
        np.random.set_state(state)


def kept(value, device="cpu"):
    """`value` with a handle in place of each array or image that a kernel could have returned."""
    if type(value) in (list, tuple):
        return type(value)(kept(item, device) for item in value)
    try:
        if type(value) is Image.Image:
            array = Array.on_host(np.asarray(value), Picture.of(value))
        elif type(value) is np.ndarray and value.ndim and value.size:
            if not value.flags.writeable or value.strides != value.copy("K").strides:
                return value
            array = Array.on_host(value)
        else:
            return value
        array.device = _devices.resolve(device)
        return keep(array.share())
    except _reasons.Declined:
        return value


def input_names(source):
    return [name.lstrip("*") for name in operations()[source].inputs]


def map_inputs(function, source, args, kwargs, names=None):
    """The arguments, with `function(value)` in place of each input, or of those that are named."""
    names = input_names(source) if names is None else names
    parameters = operations()[source].parameters + ("",) * len(args)
    pairs = zip(parameters, args, strict=False)
    return (
        tuple(function(value) if name in names else value for name, value in pairs),
        {name: function(value) if name in names else value for name, value in kwargs.items()},
    )


def with_handles(source, args, kwargs, device="cpu"):
    return map_inputs(lambda value: kept(value, device), source, args, kwargs)


def by_name(source, args, kwargs):
    return dict(zip(operations()[source].parameters, args, strict=False)) | kwargs


def leaves(value):
    if type(value) in (list, tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def _dtype_of(source, args, kwargs):
    """The type that decides the parity: of a float input, or the first, or a creator's result."""
    arguments = by_name(source, args, kwargs)
    inputs = [arguments.get(name) for name in input_names(source)]
    inputs = inputs or [outcome(functions(source)[1], *args, **kwargs)]
    arrays = [np.asarray(each) for each in leaves(inputs) if isinstance(each, BULK)]
    dtypes = [array.dtype for array in arrays if array.ndim] or [np.dtype(int)]
    return next((dtype for dtype in dtypes if dtype.kind in "fc"), dtypes[0])


def case_of(source, args, kwargs):
    """The call's mode, and whether its input is float."""
    row = operations()[source]
    default = mode_value(source, row.default_mode) if row.default_mode else None
    mode = by_name(source, args, kwargs).get(row.mode, default)
    return mode, _dtype_of(source, args, kwargs).kind in "fc"


def leeway(source):
    """No tolerance, unless the values are random or undefined."""
    return _tolerance.Tolerance(outliers=0 if _dispatch.SPECS[source].checked else 1)


def stated_tolerance(source, args, kwargs):
    """What the rule book promises for this call."""
    if not _dispatch.SPECS[source].checked:
        return leeway(source)
    mode, floating = case_of(source, args, kwargs)
    variants = operations()[source].variants
    listing = [row for row in variants if mode in [mode_value(source, name) for name in row.modes]]
    variant = (listing or variants)[0]  # Only flags joined by | are in no single variant.
    parity = variant.floating if floating else variant.integer
    if parity == "approximate":
        dtype = _dtype_of(source, args, kwargs)
        return _tolerance.stated(variant.tolerance, dtype) or _tolerance.NONE
    return _tolerance.CLOSE if parity == "close" else _tolerance.NONE


def assert_same(actual, expected, tolerance=_tolerance.NONE):
    """Without a tolerance, the bits must be the same."""
    if isinstance(actual, np.generic) and isinstance(expected, np.generic):
        actual, expected = np.asarray(actual), np.asarray(expected)
    assert type(actual) is type(expected), f"{actual!r} is not like {expected!r}"
    if isinstance(expected, Exception):
        assert str(actual) == str(expected)
    elif isinstance(expected, list | tuple):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs, tolerance)
    elif isinstance(expected, Image.Image):
        assert _traits(actual) == _traits(expected), f"{_traits(actual)} != {_traits(expected)}"
        assert_same(np.asarray(actual), np.asarray(expected), tolerance)
    elif isinstance(expected, torch.Tensor):
        assert_same(actual.numpy(), expected.numpy(), tolerance)
    elif isinstance(expected, np.ndarray):
        assert _layout(actual) == _layout(expected), f"{_layout(actual)} != {_layout(expected)}"
        if actual.tobytes() != expected.tobytes():
            assert tolerance != _tolerance.NONE, f"{(actual != expected).sum()} values differ"
            assert tolerance.allows(actual, expected), _errors(actual, expected, tolerance)
    else:
        assert actual == expected or (actual != actual and expected != expected), (actual, expected)


def _errors(actual, expected, tolerance):
    errors = np.abs(actual.astype(complex) - expected)
    return (
        f"{(errors > 0).mean():.3%} of the values differ, by up to {errors.max()} at a peak of "
        f"{np.abs(expected).max()}, and the limit is {tolerance}"
    )


def _traits(image):
    palette = image.palette and (image.palette.mode, image.palette.tobytes())
    return image.mode, image.size, image.info, image.getpalette(None), palette


def _layout(array):
    # The stride of an axis of length 1 addresses nothing.
    strides = [step for step, length in zip(array.strides, array.shape, strict=True) if length > 1]
    return array.shape, array.dtype, strides * bool(array.size), array.flags.writeable


def check_kernel(source, seed, device, longest=70):
    """Check one call, with fallback off. Gives None if the kernel ran, or why it declined.

    Odd seeds pass handles and ask for one.
    """
    function, original = functions(source)
    row, keeps = operations()[source], seed % 2 == 1
    args, kwargs = sample(source, seed, longest)
    their_args, their_kwargs = sample(source, seed, longest)
    tolerance = stated_tolerance(source, args, kwargs)
    if keeps:
        args, kwargs = with_handles(source, args, kwargs, device)
    try:
        actual = function(
            *args, **kwargs, device=torch.device(device), keep=keeps, approximate=True
        )
    except _reasons.Declined as declined:
        if declined.reason == _reasons.DEVICE_ERROR:
            raise
        return declined.reason

    kinds = set(map(type, leaves(actual)))
    assert not (kinds & set(BULK) if keeps else KeptOnDevice in kinds)
    actual = to_host(actual)
    assert_same(actual, outcome(original, *their_args, **their_kwargs), tolerance)
    given = map(to_host, leaves([args, list(kwargs.values())]))
    for ours, theirs in zip(given, leaves([their_args, list(their_kwargs.values())]), strict=True):
        if isinstance(theirs, BULK):
            same = np.asarray(ours).tobytes() == np.asarray(theirs).tobytes()
            assert same, "an input differs after the call"
            shares = any(np.shares_memory(part, ours) for part in leaves(actual))
            assert row.aliases or not shares
    return None
