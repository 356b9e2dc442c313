"""NumPy's casts and copies."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _reasons
from ..._array import Alias, Array
from ..._forms import READ_ONLY
from ..._reasons import require
from .promotion import cast, like, miniature, rehearse


def _convert(
    function: Callable[..., Any], source: Array, /, *args: Any, **kwargs: Any
) -> Array | Alias:
    require(kwargs.get("like") is None)
    is_picture = source.kind == "pillow"
    small = np.ones(np.minimum(source.shape, 2), source.dtype) if is_picture else miniature(source)
    model = rehearse(function, small, *args, **kwargs)
    require(model.shape == small.shape)
    if not np.may_share_memory(model, small):
        return like(model, cast(source, model.dtype))
    if is_picture:
        return Array(source.tensor, source.dtype, form=READ_ONLY)
    require(source.host is None, _reasons.HOST_ALIAS)
    return Alias(source)


def astype(source: Array, /, *args: Any, **kwargs: Any) -> Array | Alias:
    # This rule looks at every value, and a miniature has only a few.
    require(kwargs.get("casting", args[2] if len(args) > 2 else "") != "same_value")
    return _convert(np.ndarray.astype, source, *args, **kwargs)


def copy_method(source: Array, /, *args: Any, **kwargs: Any) -> Array | Alias:
    return _convert(np.ndarray.copy, source, *args, **kwargs)


def copy(a: Array, *args: Any, **kwargs: Any) -> Array | Alias:
    return _convert(np.copy, a, *args, **kwargs)


def array(object: Array, *args: Any, **kwargs: Any) -> Array | Alias:
    return _convert(np.array, object, *args, **kwargs)


def asarray(a: Array, *args: Any, **kwargs: Any) -> Array | Alias:
    return _convert(np.asarray, a, *args, **kwargs)


def ascontiguousarray(a: Array, *args: Any, **kwargs: Any) -> Array | Alias:
    return _convert(np.ascontiguousarray, a, *args, **kwargs)
