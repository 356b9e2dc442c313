"""What a kernel promises for one call, and whether the caller's keywords allow that."""

from __future__ import annotations

from enum import Enum
from functools import cache
from importlib import import_module
from numbers import Integral
from typing import TYPE_CHECKING, Any

from . import _reasons, _tolerance
from ._reasons import Declined, require
from ._spec import PARITIES, Options, Spec, Variant

if TYPE_CHECKING:
    import numpy as np

    from ._call import Call

Mode = int | str | None


def named_mode(spec: Spec, name: str) -> Mode:
    """The value that a name in `Variant.modes` stands for."""
    library = import_module("PIL.Image" if spec.library == "PIL" else spec.library)
    constant = vars(library).get(name)
    return int(constant) if isinstance(constant, int) else None if name == "None" else name


@cache
def _variants(spec: Spec) -> dict[Mode, Variant]:
    return {named_mode(spec, name): each for each in spec.variants for name in each.modes.split()}


@cache
def _default_mode(spec: Spec) -> Mode:
    return named_mode(spec, spec.default_mode)


def mode_of(call: Call) -> Mode:
    if not call.spec.mode:
        return None
    mode = call.argument(call.spec.mode, _default_mode(call.spec))
    if isinstance(mode, Enum):
        mode = mode.value
    if mode is None or type(mode) is str:
        return mode
    require(type(mode) is not bool and isinstance(mode, Integral))
    return int(mode)


def promise(
    spec: Spec, mode: Mode, dtypes: list[np.dtype[Any]], options: Options
) -> _tolerance.Tolerance:
    """The tolerance for inputs of these types. Declines if no kernel may run."""
    variants = [spec.variants[0]]
    if spec.mode:
        parts: tuple[Mode, ...] = (mode,)
        if isinstance(mode, int) and (flags := mode & spec.mode_flags):
            parts = (mode ^ flags, flags)
        known = _variants(spec)
        require(all(part in known for part in parts))
        variants = [known[part] for part in parts]
    floats = [dtype for dtype in dtypes if dtype.kind in "fc"]
    stated = [(each.floating if floats else each.integer, each.tolerance) for each in variants]
    parity, text = max(stated, key=lambda pair: PARITIES.index(pair[0]))
    require(parity != "none", _reasons.DTYPE)
    require(parity == "exact" or not options.exact, _reasons.NOT_EXACT)
    require(parity != "approximate" or options.approximate, _reasons.APPROXIMATE)
    if parity != "approximate" or not spec.checked:
        return _tolerance.CLOSE if parity == "close" else _tolerance.NONE
    tolerance = _tolerance.stated(text, (floats or dtypes)[0])
    if tolerance is None:
        raise Declined(_reasons.DTYPE)
    return tolerance
