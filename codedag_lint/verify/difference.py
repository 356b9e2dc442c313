"""How two arrays differ."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from codedag_lint.ops._tolerance import CLOSE

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from codedag_lint.verify.values import Part

FLOAT_TOLERANCE = 1e-3
#: So many elements are compared at a time, which bounds the memory.
_CHUNK = 1 << 20


class Tolerance(NamedTuple):
    """None stands for the default of the array's type."""

    rtol: float | None = None
    atol: float | None = None

    def for_kind(self, kind: str) -> tuple[float, float]:
        if kind == "b":  # Any tolerance that lets a pixel be off by one would pass every mask.
            return 0, 0
        default = FLOAT_TOLERANCE if kind in "fc" else 0.0
        rtol, atol = (default if each is None else each for each in self)
        return rtol, atol


@dataclass
class Difference:
    """The fields are keys of the JSON report."""

    #: `values`, `shape`, `dtype`, `length`, `missing`, `unreadable` or `exception`.
    kind: str
    #: Which array of a value that has several.
    part: str = ""
    message: str = ""
    shape: list[int] | None = None
    dtype: str | None = None
    #: Among the elements that are finite in both.
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    #: The elements beyond the tolerance, and those of them that involve NaN or infinity.
    count: int = 0
    non_finite: int = 0
    share: float | None = None
    first_index: list[int] | None = None
    #: For each axis, the lowest and the highest index of such an element.
    region: list[list[int]] | None = None

    @property
    def is_mismatch(self) -> bool:
        return self.kind != "values" or self.count > 0


class Described(NamedTuple):
    shape: tuple[int, ...]
    dtype: str


def of_labels(golden: Mapping[str, object], actual: Mapping[str, object]) -> Difference | None:
    """For two values, each given as its parts."""
    if golden.keys() == actual.keys():
        return None
    odd = next(label for label in (*golden, *actual) if (label in golden) != (label in actual))
    side = "golden" if odd in golden else "actual"
    counts = f"it holds {len(actual)} arrays, and the golden value {len(golden)}"
    return Difference("length", odd, f"{counts}; only the {side} one has `{odd or 'an array'}`")


def of_form(golden: Described, actual: Described, label: str = "") -> Difference | None:
    for kind in ("shape", "dtype"):
        ours, theirs = getattr(actual, kind), getattr(golden, kind)
        if ours != theirs:
            message = f"the {kind} is {ours}, and the golden {kind} is {theirs}"
            return Difference(kind, label, message, list(golden.shape), golden.dtype)
    return None


def of_parts(
    golden: Part, actual: Part, tolerance: Tolerance, label: str = ""
) -> Difference | None:
    """None if they are equal. A difference that is within the tolerance is not a mismatch."""
    import numpy as np

    shape = golden.array.shape
    forms = Described(shape, golden.dtype), Described(actual.array.shape, actual.dtype)
    if wrong_form := of_form(*forms, label):
        return wrong_form
    found = Difference("values", label, shape=list(shape), dtype=golden.dtype)
    theirs, ours = golden.array.reshape(-1), actual.array.reshape(-1)
    is_equal = True
    for start in range(0, theirs.size, _CHUNK):
        expected, got = theirs[start : start + _CHUNK], ours[start : start + _CHUNK]
        if np.array_equal(expected, got, equal_nan=expected.dtype.kind in "fcmM"):
            continue
        is_equal = False
        with np.errstate(all="ignore"):
            beyond = _measure(expected, got, tolerance, found)
        _locate(start + np.flatnonzero(beyond), shape, found)
    found.share = found.count / max(theirs.size, 1)
    return None if is_equal else found


def is_rounding(golden: Part, found: Difference) -> bool:
    """Whether the error is one that a faithful kernel may have."""
    import numpy as np

    sizes = np.abs(golden.array) if golden.array.dtype.kind in "fc" else np.zeros(1)
    peak = float(sizes.max(initial=0, where=np.isfinite(sizes)))
    error = found.max_abs_error
    return error is not None and not found.non_finite and error <= CLOSE.relative * peak


def _distance(golden: NDArray[Any], actual: NDArray[Any]) -> Any:
    """The absolute error, with no overflow, and not zero for any two different integers."""
    import numpy as np

    if golden.dtype.kind in "fc":
        return np.abs(actual.astype(np.result_type(actual.dtype, np.float64)) - golden)
    high, low = np.maximum(golden, actual), np.minimum(golden, actual)
    return (high.astype(np.uint64) - low.astype(np.uint64)).astype(np.float64)


def _measure(
    golden: NDArray[Any], actual: NDArray[Any], tolerance: Tolerance, found: Difference
) -> Any:
    """Adds these elements' errors to `found`, and returns the mask of those beyond tolerance."""
    import numpy as np

    if golden.dtype.kind not in "biufc":
        return golden != actual
    rtol, atol = tolerance.for_kind(golden.dtype.kind)
    finite = np.isfinite(golden) & np.isfinite(actual)
    odd = ~finite & (golden != actual) & ~(np.isnan(golden) & np.isnan(actual))
    error = np.where(finite, _distance(golden, actual), 0)
    size = np.abs(golden.astype(np.result_type(golden.dtype, np.float64)))
    relative = np.where(finite & (size > 0), error / size, 0)
    # JSON has no infinity.
    found.max_abs_error = min(max(found.max_abs_error or 0, float(error.max())), sys.float_info.max)
    largest = max(found.max_rel_error or 0, float(relative.max()))
    found.max_rel_error = min(largest, sys.float_info.max)
    found.non_finite += int(np.count_nonzero(odd))
    return odd | (error > atol + rtol * size)


def _locate(flat: NDArray[Any], shape: tuple[int, ...], found: Difference) -> None:
    import numpy as np

    found.count += flat.size
    if not (flat.size and shape):
        return
    axes = np.unravel_index(flat, shape)
    region = [[int(axis.min()), int(axis.max())] for axis in axes]
    found.first_index = found.first_index or [int(axis[0]) for axis in axes]
    pairs = zip(found.region or region, region, strict=True)
    found.region = [[min(old[0], new[0]), max(old[1], new[1])] for old, new in pairs]
