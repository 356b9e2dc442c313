"""What an `Array` is on the host, where that is not an ordinary NumPy array."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from . import _reasons
from ._reasons import require

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: The Pillow modes whose pixels survive a round trip through NumPy.
PILLOW_MODES = ("L", "P", "LA", "RGB", "RGBA", "CMYK", "YCbCr", "HSV", "I", "F")
#: The formats whose mode and size are known to be final once a file is open. None is no file.
_SETTLED = (None, "JPEG", "MPO", "PNG", "BMP", "GIF", "WEBP", "AVIF", "PPM", "JPEG2000", "TGA")


class Form(Protocol):
    @property
    def kind(self) -> str:
        """The word for it in `Spec.accepts`."""

    def wrap(self, values: NDArray[Any]) -> Any:
        """The host object for an array that nothing else refers to."""


class _ReadOnly:
    kind = "array"

    def wrap(self, values: NDArray[Any]) -> Any:
        values.flags.writeable = False
        return values


class _Tensor:
    kind = "tensor"

    def wrap(self, values: NDArray[Any]) -> Any:
        return sys.modules["torch"].from_numpy(values)


#: An array that cannot be written to, as `np.asarray` makes of a Pillow image.
READ_ONLY: Form = _ReadOnly()
#: A torch tensor on the CPU.
TENSOR: Form = _Tensor()


class Picture(NamedTuple):
    """A Pillow image but for its pixels, which are laid out as `np.asarray` gives them."""

    mode: str
    info: dict[Any, Any]
    #: For mode P, one pixel of the image. It carries both of the palettes that Pillow holds.
    palette: Any = None

    @property
    def kind(self) -> str:
        return "pillow"

    @classmethod
    def of(cls, image: Any) -> Picture:
        require(image.mode in PILLOW_MODES, _reasons.DTYPE)
        # A GIF's later frames are RGB, but keep a palette, which `ImageOps.expand` then applies.
        require(image.mode == "P" or not image.palette, _reasons.DTYPE)
        require(all(image.size), _reasons.SHAPE)
        pixel = _cropped(image, (1, 1))
        return cls(image.mode, pixel.info, pixel if image.mode == "P" else None)

    def wrap(self, values: NDArray[Any]) -> Any:
        size = values.shape[1::-1]
        if self.mode == "P":
            image = _cropped(self.palette, size)
        else:
            image = sys.modules["PIL.Image"].new(self.mode, size, None)
        if values.size:
            image.frombytes(values.tobytes())
        image.info = self.info.copy()
        return image


def _cropped(image: Any, size: tuple[int, ...]) -> Any:
    # The public `crop` may be patched, and warns of large sizes.
    return image._new(image.im.crop((0, 0, *size)))


def is_pillow(value: object) -> bool:
    """An image of one of Pillow's own classes. Other subclasses are left to the original."""
    kind, module = type(value), sys.modules.get("PIL.Image")
    return bool(module and issubclass(kind, module.Image) and kind.__module__.startswith("PIL."))


def decode(image: Any, *, rotating: bool) -> None:
    """Load a lazily opened file. An error is the caller's: Pillow raises some only once.

    Declines where Pillow would first read something that decoding may change. `rotate` copies
    `info`, to which all but a JPEG may add. Not every format shows whether it is decoded yet.
    """
    require(image.format in ((None, "JPEG") if rotating else _SETTLED), _reasons.FILE)
    image.load()


def is_tensor(value: object) -> bool:
    return type(value) is getattr(sys.modules.get("torch"), "Tensor", None)
