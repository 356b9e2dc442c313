"""The functions of `librosa.filters`. They use no device, and always return a NumPy array."""

from typing import Any

from .. import _devices, _dispatch, _kept, _reasons, _stats
from .._composites import exact_spec
from .._originals import Original
from .._reasons import Declined

_SPEC = exact_spec("librosa.filters.mel", "", "", "array")
_find_original = Original(_SPEC.source).find


def mel(
    *args: Any,
    keep: bool = False,
    device: object = None,
    exact: bool = False,
    approximate: bool = False,
    **kwargs: Any,
) -> Any:
    """`librosa.filters.mel`, as a copy of the table that librosa built for the same arguments."""
    observer = _dispatch.observer
    if observer is not None and observer.is_free():
        return observer.call(_SPEC, mel, args, kwargs, (False, device, exact, approximate))
    original, is_own = _find_original()
    reason = _devices.quick_refusal(_devices.setting(device)) if is_own else _reasons.PATCHED
    if reason is None:
        from .._host_tables import remembered

        try:
            _reasons.require(not args)
            table = remembered(original, kwargs)
        except Declined as declined:
            reason = declined.reason
        else:
            _stats.count(_SPEC.source, None)
            return table
    _stats.count(_SPEC.source, reason)
    on_host = {name: _kept.to_host(value) for name, value in kwargs.items()}
    return original(*map(_kept.to_host, args), **on_host)
