"""Every operation on awkward inputs and bad arguments: it does what the original does."""

import numpy as np
import pytest
from PIL import Image

from tests.ops.harness import (
    SOURCES,
    assert_same,
    counts,
    functions,
    map_inputs,
    outcome,
    sample,
    stated_tolerance,
)
from tests.ops.samples import limits

pytestmark = [
    pytest.mark.usefixtures("on_cpu", "unchecked"),
    pytest.mark.parametrize("source", SOURCES),
]


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def _with_nan(array):
    array = array.astype(array.dtype if array.dtype.kind in "fc" else np.float32)
    array.flat[array.size // 2 : array.size // 2 + 1] = np.nan
    return array


ARRAY_CASES = {
    "one pixel": lambda array: array[(slice(1),) * min(array.ndim, 2)].copy(),
    "empty": lambda array: array[:0],
    "read-only": _read_only,
    "non-contiguous": lambda array: np.repeat(array, 2, -1)[..., ::2],
    "negative strides": np.flip,
    "NaN": _with_nan,
}
IMAGE_CASES = {
    "one pixel": lambda image: image.crop((0, 0, 1, 1)),
    "empty": lambda image: image.crop((0, 0, 0, 3)),
    "read-only": lambda image: Image.fromarray(np.asarray(image)),
    "NaN": lambda image: Image.fromarray(_with_nan(np.asarray(image.convert("L")))),
}


def awkward(case, value):
    if type(value) in (list, tuple):
        return type(value)(awkward(case, item) for item in value)
    if isinstance(value, Image.Image):
        return IMAGE_CASES.get(case, Image.Image.copy)(value)
    return ARRAY_CASES[case](value) if type(value) is np.ndarray and value.ndim else value


def compare(source, make_call):
    function, original = functions(source)
    args, kwargs = make_call()
    expected = outcome(original, *args, **kwargs)
    args, kwargs = make_call()
    tolerance = None if isinstance(expected, Exception) else stated_tolerance(source, args, kwargs)
    assert_same(outcome(function, *args, **kwargs, approximate=True), expected, tolerance)


@pytest.mark.parametrize("case", ARRAY_CASES)
def test_awkward_input(source, case):
    for seed in range(0 if case in limits(source).avoid else 12 // limits(source).thinning):
        compare(
            source,
            lambda seed=seed: map_inputs(
                lambda value: awkward(case, value), source, *sample(source, seed, longest=24)
            ),
        )
    assert "device error" not in counts(source)[1]


def spoilings(args, kwargs):
    yield args, kwargs | {"no_such_keyword": 1}
    for index in range(1, len(args)):
        yield (*args[:index], "nonsense", *args[index + 1 :]), kwargs
    for name in kwargs:
        yield args, kwargs | {name: "nonsense"}


def test_bad_arguments(source):
    for seed in range(0 if "bad arguments" in limits(source).avoid else 6):
        for index in range(len(list(spoilings(*sample(source, seed, longest=24))))):
            compare(
                source,
                lambda seed=seed, index=index: list(spoilings(*sample(source, seed, 24)))[index],
            )
