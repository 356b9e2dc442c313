"""Random calls for every operation, in one module for each family.

A module has `GENERATORS`, by source name, and may have `LIMITS`. A generator takes a `Draw` and
returns `(args, kwargs)`. It should now and then produce arguments that the kernel must decline, or
that the original rejects.
"""

import pkgutil
from importlib import import_module
from typing import NamedTuple


class Limits(NamedTuple):
    """Where the generic suite must treat an operation differently."""

    #: How many random calls to make, for an original that is slow.
    calls: int = 0
    #: The least share of them that the kernel must take.
    share: float = 0
    #: Pairs of a mode and whether the input is float, that the row lists and no call can have.
    impossible: tuple = ()
    #: Cases of `test_edges.py` on which the original itself hangs or crashes.
    avoid: tuple = ()
    #: The derived tests make this many times fewer calls, where many operations share their code.
    thinning: int = 1


GENERATORS = {}
_limits = {}
for _found in pkgutil.iter_modules(__path__):
    _module = import_module(f"{__name__}.{_found.name}")
    GENERATORS |= getattr(_module, "GENERATORS", {})
    _limits |= getattr(_module, "LIMITS", {})


def limits(source):
    return _limits.get(source, Limits())
