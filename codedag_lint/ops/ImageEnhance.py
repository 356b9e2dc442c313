"""The classes of `PIL.ImageEnhance`. With `keep=True`, it is `enhance` that returns a handle."""

from collections.abc import Callable
from typing import Any

from . import _devices, _kept, _reasons, _stats
from ._originals import Original
from ._reasons import Declined
from ._spec import Options


def _enhancer(name: str) -> Callable[..., Any]:
    source = f"PIL.ImageEnhance.{name}"
    find_original = Original(source).find

    def make(
        image: Any,
        *,
        keep: bool = False,
        device: object = None,
        exact: bool = False,
        approximate: bool = False,
    ) -> Any:
        original, is_own = find_original()
        setting = _devices.setting(device)
        reason = _devices.quick_refusal(setting) if is_own else _reasons.PATCHED
        if reason is None:
            from . import _enhancers

            try:
                return getattr(_enhancers, name)(image, Options(setting, keep, exact, approximate))
            except Declined as declined:
                reason = declined.reason
        _stats.count(source, reason)
        return original(_kept.to_host(image))

    make.__name__ = make.__qualname__ = name
    make.__doc__ = f"A `{source}` whose `enhance` is a torch kernel where one applies."
    return make


Brightness = _enhancer("Brightness")
Color = _enhancer("Color")
Contrast = _enhancer("Contrast")
Sharpness = _enhancer("Sharpness")
