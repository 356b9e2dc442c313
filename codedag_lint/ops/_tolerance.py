"""How far a result may be from the original's."""

from __future__ import annotations

import math
import re
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_CLAUSE = re.compile(
    r"(?P<number>\d[\d.]*(?:e-?\d+)?)(?:(?P<relative> of the peak)| grey levels?| dB|)"
    r"(?:, except for (?P<percent>[\d.]+)% of the values)?"
    r"(?: for (?P<dtype>integer|float|bool|[a-z]+\d+))?"
)


class Tolerance(NamedTuple):
    absolute: float = 0
    #: As a share of the largest finite magnitude in the original's result.
    relative: float = 0
    #: The share of the values, rounded up, that may be further off by any amount.
    outliers: float = 0

    def allows(self, actual: NDArray[Any], expected: NDArray[Any]) -> bool:
        import numpy as np

        with np.errstate(all="ignore"):
            same = (actual == expected) | ((actual != actual) & (expected != expected))
            if self.absolute or self.relative:
                wide = expected.astype(np.result_type(expected.dtype, np.float64))
                peak = np.abs(wide).max(initial=0, where=np.isfinite(wide))
                same = same | (np.abs(actual - wide) <= self.absolute + self.relative * peak)
        return bool(np.count_nonzero(~same) <= math.ceil(self.outliers * expected.size))


NONE = Tolerance()
CLOSE = Tolerance(relative=1e-5)


@cache
def parse(text: str) -> dict[str, Tolerance]:
    """The clauses of a stated tolerance, by the input type that each names."""
    clauses = {}
    for clause in text.split("; "):
        match = _CLAUSE.fullmatch(clause)
        if match is None:
            raise ValueError(f"cannot read the tolerance {clause!r}")
        number, outliers = float(match["number"]), float(match["percent"] or 0) / 100
        absolute, relative = (0, number) if match["relative"] else (number, 0)
        clauses[match["dtype"] or ""] = Tolerance(absolute, relative, outliers)
    return clauses


def stated(text: str, dtype: np.dtype[Any]) -> Tolerance | None:
    """The most specific clause for input of this type."""
    clauses = parse(text)
    names = (dtype.name, "float" if dtype.kind in "fc" else "integer", "")
    return next((clauses[name] for name in names if name in clauses), None)
