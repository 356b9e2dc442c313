"""The named steps of a user's OpSpec. Code that `--fix` expands calls them as `processors.NAME`.

An input processor copies what it converts, so a target cannot write to the caller's array. Without
a `device`, it uses `current_device()`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from codedag_lint.catalog import adapting
from codedag_lint.ops import _devices
from codedag_lint.ops._reasons import Declined

if TYPE_CHECKING:
    import torch

_CV2_INTERPOLATIONS = {
    0: "nearest", 1: "bilinear", 2: "bicubic", 3: "area", 5: "bilinear", 6: "nearest-exact",
}  # fmt: skip
_PIL_INTERPOLATIONS = {
    0: "nearest-exact", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming",
}  # fmt: skip
_CV2_COLOURS = {
    4: "bgr_to_rgb", 6: "bgr_to_grayscale", 7: "rgb_to_grayscale", 8: "grayscale_to_rgb",
    33: "rgb_to_xyz", 35: "xyz_to_rgb", 41: "rgb_to_hsv", 45: "rgb_to_lab", 51: "rgb_to_luv",
    53: "rgb_to_hls", 55: "hsv_to_rgb", 57: "lab_to_rgb", 59: "luv_to_rgb", 61: "hls_to_rgb",
    83: "rgb_to_yuv", 85: "yuv_to_rgb",
}  # fmt: skip


def current_device() -> torch.device:
    """The device that `ops` would use now, and the CPU where it would use none."""
    import torch

    setting = _devices.setting(None)
    try:
        return torch.device("cpu") if _devices.quick_refusal(setting) else _devices.resolve(setting)
    except Declined:
        return torch.device("cpu")


def _device(device: Any) -> torch.device:
    import torch

    return current_device() if device is None else torch.device(device)


def map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies a function to what lists, tuples and dictionaries hold, at any depth."""
    if type(value) is dict:
        return {key: map_nested(function, item) for key, item in value.items()}
    if type(value) is not list and (not isinstance(value, tuple) or type(value).__name__ == "Size"):
        return function(value)
    items = [map_nested(function, item) for item in value]
    return getattr(value, "_make", type(value))(items)


def to_device(x: Any, device: Any = None) -> Any:
    """Moves tensors and modules, also inside containers, and leaves the rest."""
    import torch

    target = _device(device)
    return map_nested(
        lambda item: item.to(target) if isinstance(item, torch.Tensor | torch.nn.Module) else item,
        x,
    )


def ensure_tensor(x: Any, device: Any = None) -> torch.Tensor:
    """A tensor of the same shape and dtype. A list of tensors is stacked."""
    import numpy as np
    import torch

    if isinstance(x, list | tuple) and x and all(isinstance(item, torch.Tensor) for item in x):
        x = torch.stack(x)
    if not isinstance(x, torch.Tensor):
        array = np.asarray(x)
        x = torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))
    moved: torch.Tensor = x.to(_device(device))
    return moved


def to_tensor_float(x: Any, device: Any = None) -> torch.Tensor:
    return ensure_tensor(x, device).float()


def to_tensor_long(x: Any, device: Any = None) -> torch.Tensor:
    return ensure_tensor(x, device).long()


def _channels_first(image: torch.Tensor) -> torch.Tensor:
    if image.ndim not in (2, 3):
        raise ValueError(f"expected an image of shape HW or HWC, not {tuple(image.shape)}")
    return image[None] if image.ndim == 2 else image.permute(2, 0, 1)


def cv2_hwc_to_chw(x: Any, device: Any = None) -> torch.Tensor:
    """Integers become float32, on the same scale."""
    image = _channels_first(ensure_tensor(x, device))
    return image if image.is_floating_point() else image.float()


def cv2_hwc_to_bchw(x: Any, device: Any = None) -> torch.Tensor:
    """As `cv2_hwc_to_chw`, in a batch of one. A tensor with four axes is taken to be BCHW."""
    import torch

    if isinstance(x, torch.Tensor) and x.ndim == 4:
        return ensure_tensor(x, device)
    return cv2_hwc_to_chw(x, device)[None]


def pil_to_tensor(x: Any, device: Any = None) -> torch.Tensor:
    """CHW, in the image's own dtype. A tensor is taken to be CHW."""
    import torch

    tensor = ensure_tensor(x, device)
    return tensor if isinstance(x, torch.Tensor) else _channels_first(tensor)


def audio_to_tensor(x: Any, device: Any = None) -> torch.Tensor:
    """float32 of the same shape. Integer samples are scaled to the range from -1 to 1."""
    import torch

    samples = ensure_tensor(x, device)
    if samples.is_floating_point():
        return samples.float()
    limits = torch.iinfo(samples.dtype)
    half = (limits.max - limits.min + 1) // 2
    return (samples.float() - float(limits.min + half)) * (1 / half)


def _pass(x: Any, device: Any = None) -> Any:
    return x


def swap_hw(value: Any) -> tuple[int, int]:
    width, height = value
    return int(height), int(width)


def ensure_tuple(value: Any) -> tuple[Any, ...]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)


def cv2_flip_code(value: int) -> tuple[int, ...]:
    """The `dims` of `torch.flip`, for a CHW or BCHW tensor."""
    return (-2,) if value == 0 else (-1,) if value > 0 else (-2, -1)


def _translated(table: dict[int, str], value: int, what: str) -> str:
    if value not in table:
        raise ValueError(f"{what} {value!r} has no counterpart")
    return table[value]


def cv2_interp_mode(value: int) -> str:
    """The `mode` of `torch.nn.functional.interpolate`."""
    return _translated(_CV2_INTERPOLATIONS, value, "OpenCV's interpolation")


def cv2_color_code(value: int) -> str:
    """The name of a function in `kornia.color`."""
    return _translated(_CV2_COLOURS, value, "OpenCV's colour conversion")


def pil_interp_mode(value: int) -> Any:
    """torchvision's `InterpolationMode`."""
    from torchvision.transforms import InterpolationMode  # type: ignore[import-untyped]

    return InterpolationMode(_translated(_PIL_INTERPOLATIONS, value, "Pillow's filter"))


def keep_on_device(x: Any) -> Any:
    return x


def to_numpy(x: Any) -> Any:
    """Downloads tensors, also inside containers, in C order."""
    import torch

    def download(item: Any) -> Any:
        if not isinstance(item, torch.Tensor):
            return item
        return item.detach().resolve_conj().contiguous().cpu().numpy()

    return map_nested(download, x)


def bchw_to_hwc(x: Any) -> torch.Tensor:
    """From CHW or a batch of one. As in OpenCV, one channel gives HW."""
    import torch

    image = torch.as_tensor(x)
    if image.ndim != 3 and image.shape[:-3] != (1,):
        raise ValueError(f"expected shape CHW or 1CHW, not {tuple(image.shape)}")
    image = image if image.ndim == 3 else image[0]
    return image[0] if len(image) == 1 else image.permute(1, 2, 0)


def to_uint8(x: Any) -> torch.Tensor:
    """Rounds and saturates, on the same scale."""
    import torch

    return torch.as_tensor(x).round().clamp(0, 255).to(torch.uint8)


def to_pil(x: Any) -> Any:
    """From CHW or a batch of one. As in torchvision, floats range from 0 to 1."""
    from PIL import Image

    if isinstance(x, Image.Image):
        return x
    image = bchw_to_hwc(x)
    return Image.fromarray(to_numpy(to_uint8(image * 255) if image.is_floating_point() else image))


def _named(name: str, names: Collection[str]) -> Callable[..., Any] | None:
    return globals()["_pass" if name == "pass" else name] if name in names else None


class ProcessorRegistry:
    """Finds a step by name, or gives None. A subclass can add names for a migrator."""

    @classmethod
    def get_input_processor(cls, name: str) -> Callable[..., Any] | None:
        return _named(name, adapting.INPUT_PROCESSORS)

    @classmethod
    def get_value_mapper(cls, name: str) -> Callable[..., Any] | None:
        return _named(name, adapting.VALUE_MAPPERS)

    @classmethod
    def get_output_processor(cls, name: str) -> Callable[..., Any] | None:
        return _named(name, adapting.OUTPUT_PROCESSORS)

    @classmethod
    def get_structural_op(cls, name: str) -> Callable[..., Any] | None:
        return adapting.STRUCTURAL_OPS.get(name)
