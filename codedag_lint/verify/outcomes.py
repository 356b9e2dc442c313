"""What is compared of one call, or of one save."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

from codedag_lint.verify.events import ARGUMENT
from codedag_lint.verify.text import MEASUREMENT
from codedag_lint.verify.values import Part, is_bulk, is_kept, parts

#: A larger argument is more likely a whole data set than the call's own input.
_MAX_ARGUMENT_BYTES = 32 << 20
_SKETCHED = 1 << 14
_MAX_PARTS = 1 << 14


def outcome(name: str, result: Any, args: Any, kwargs: Any) -> dict[str, Part]:
    """A call's result, and what it has left in its arguments, which it may have written to."""
    function = name.rpartition(".")[2]
    found: dict[str, Part] = {}
    given = [] if function.endswith("_like") else [*enumerate(args, 1), *kwargs.items()]
    for key, value in given:
        if is_bulk(value) and getattr(value, "nbytes", 0) <= _MAX_ARGUMENT_BYTES:
            found |= parts(value, f"{ARGUMENT}{key}")
    # The values of `empty` are whatever the memory held.
    return found if function in ("empty", "empty_like") else parts(result) | found


def scalars(result: Any) -> dict[str, Part]:
    """What leaves the device even with `keep=True`, such as a mean or a threshold's level."""
    items = result if type(result) in (list, tuple) else [result]
    return parts([None if is_kept(item) or is_bulk(item) else item for item in items])


def packed(found: dict[str, Part]) -> dict[str, Part]:
    """Parts that are too many to log, such as a data set's records, become one of each type."""
    import numpy as np

    if len(found) <= _MAX_PARTS:
        return found
    arrays = defaultdict(list)
    for array, dtype in found.values():
        arrays[dtype].append(array.reshape(-1))
    return {f"all {name}": Part(np.concatenate(each), name) for name, each in arrays.items()}


@cache
def _weights() -> Any:
    import numpy as np

    return np.random.default_rng(0).standard_normal((4, _SKETCHED))


def sketch(found: Mapping[str, Part]) -> list[float]:
    """A few numbers that are near those of a value that is near."""
    import numpy as np

    total = np.zeros(4)
    with np.errstate(all="ignore"):
        for label, (array, _) in found.items():
            # A time that is saved beside the weights must not decide which save is the nearest.
            if array.dtype.kind in "biufc" and (array.ndim or not MEASUREMENT.search(label)):
                few = array.flat[:: array.size // _SKETCHED + 1].real.astype(np.float64)
                total += (_weights()[:, : few.size] * np.nan_to_num(few, posinf=0, neginf=0)).sum(1)
    return list(map(float, np.nan_to_num(total)))
