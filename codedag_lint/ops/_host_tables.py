"""Tables that a library computes from a few plain arguments, so that they can be remembered."""

import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._reasons import ARGUMENTS, Declined, require

_Table = TypeVar("_Table")


def quietly(build: Callable[[], NDArray[Any]]) -> NDArray[Any] | None:
    """The table, or None if the library has something to tell the caller about the arguments."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            table = build()
    except Exception:
        return None
    return table if table.dtype in ("float32", "float64") and np.isfinite(table).all() else None


def usable(table: _Table | None) -> _Table:
    if table is None:
        raise Declined(ARGUMENTS)
    return table


def require_plain(*values: Any) -> None:
    """Such values cannot change, so they can be the key of a cache."""
    for value in values:
        is_scalar = type(value) in (str, int, float, bool) or isinstance(value, np.number)
        require(is_scalar or value is None or value is np.float32 or value is np.float64)


@lru_cache(maxsize=16, typed=True)
def _built(build: Callable[..., NDArray[Any]], /, **options: Any) -> NDArray[Any] | None:
    # A later caller may have asked NumPy to report what this one ignores.
    with np.errstate(all="raise"):
        return quietly(lambda: build(**options))


def remembered(build: Callable[..., NDArray[Any]], options: dict[str, Any]) -> NDArray[Any]:
    """A new copy of `build(**options)`. Declines a call that warns or fails."""
    require_plain(*options.values())
    return usable(_built(build, **options)).copy(order="K")
