"""Pillow's enhancers, with the work of their constructors put off until `enhance`."""

from __future__ import annotations

from typing import Any

from PIL import ImageEnhance

from . import _devices, _dispatch, _forms, _kept, _reasons, _stats
from ._array import Array
from ._attempt import attempt, guarded, require_worthwhile
from ._call import Call, for_kernel
from ._composites import exact_spec
from ._reasons import Declined, require
from ._spec import Options

_MODES = ("L", "LA", "RGB", "RGBA")


def _enhanced(image: Any, quality: str, factor: Any) -> Any:
    return getattr(ImageEnhance, quality)(image).enhance(factor)


class _Deferred:
    """It becomes an ordinary enhancer as soon as one of Pillow's own attributes is used."""

    def __init__(self, image: Any, options: Options) -> None:
        """Declines every image for which Pillow's constructor could fail."""
        self._quality, self._options = type(self).__name__, options
        source = f"PIL.ImageEnhance.{self._quality}"
        self._spec = exact_spec(source, "pillow.blending.enhance", "image quality factor", "pillow")
        guarded(_devices.resolve, options.setting)
        if _forms.is_pillow(image):
            _forms.decode(image, rotating=False)
        snapshot = guarded(for_kernel, self._spec, "image", image)
        require(type(snapshot) is Array, _reasons.NOT_AN_ARRAY)
        require(snapshot.form.mode in _MODES, _reasons.DTYPE)
        require("transparency" not in snapshot.form.info)
        require_worthwhile([snapshot], options)
        self._given, self._snapshot = image, snapshot

    def _settle(self) -> None:
        state = vars(self)
        made = vars(getattr(ImageEnhance, self._quality)(state.pop("_snapshot").to_host()))
        given = state.pop("_given")
        # For an image that is grey already, `Color` blends it with itself.
        same = [name for name, value in made.items() if value is made["image"]]
        state |= made | dict.fromkeys(same, _kept.to_host(given)) | state

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "_snapshot" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._settle()
        return getattr(self, name)

    def __getstate__(self) -> dict[str, Any]:
        if "_snapshot" in vars(self):
            self._settle()
        return vars(self)

    def _is_untouched(self) -> bool:
        """Whether nothing has changed since Pillow's constructor would have read the image."""
        if "_snapshot" not in vars(self) or vars(self).keys() & {"image", "degenerate"}:
            return False
        given, before = self._given, self._snapshot
        return before.host is None or (
            _forms.is_pillow(given)
            and (given.mode, given.size[::-1]) == (before.form.mode, before.shape[:2])
            and (given.info, given.tobytes()) == (before.form.info, before.host.tobytes())
        )

    def enhance(self, factor: float) -> Any:
        try:
            require(self._is_untouched(), _reasons.HOST_ALIAS)
            call = Call(self._spec, _enhanced, (self._given, self._quality, factor), {})
            result = attempt(call, self._options)
        except Declined as declined:
            if not _dispatch.fall_back:
                raise
            _stats.count(self._spec.source, declined.reason)
            return super().enhance(factor)  # type: ignore[misc]
        _stats.count(self._spec.source, None)
        return result


class Brightness(_Deferred, ImageEnhance.Brightness):
    pass


class Color(_Deferred, ImageEnhance.Color):
    pass


class Contrast(_Deferred, ImageEnhance.Contrast):
    pass


class Sharpness(_Deferred, ImageEnhance.Sharpness):
    pass
