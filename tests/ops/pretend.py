"""A device that computes on the CPU, but is as strict as an accelerator and counts its copies."""

import traceback

import torch
from torch.overrides import TorchFunctionMode

_DIVISIONS = {"div", "div_", "true_divide", "__truediv__", "__itruediv__"}
_HOST_ONLY = {"numpy", "__array__", "tolist"}
#: CUDA has none of these for integers, and may round float32 to TF32 in them.
_PRODUCTS = {"conv1d", "conv2d", "matmul", "__matmul__", "mm", "bmm", "einsum", "linear"}
_DOUBLES = (torch.float64, torch.complex128)


def _tensors(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors(item)


def _is_placed(tensor):
    return "placed" in vars(tensor)


def _in_kornia():
    """It serves only approximate rows, where the last bit does not matter."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(module.startswith("kornia.") for module in modules)


def _require_no_memory(function, args, kwargs):
    """CUDA downloads by way of a temporary, unless both sides are dense and alike."""
    if function.__name__ in ("copy_", "cpu"):
        forms = {(each.dtype, each.stride()) for each in args[:2]}
        fits = len(forms) == 1 and args[0].is_contiguous()
    else:
        held = {each.untyped_storage().data_ptr() for each in _tensors(args)}
        made = _tensors(function(*args, **kwargs))
        fits = all(each.untyped_storage().data_ptr() in held for each in made)
    if not fits:
        raise torch.OutOfMemoryError("CUDA out of memory")


class PretendDevice(TorchFunctionMode):
    """While it is entered, `name` is a usable device. `mps` has no float64, like the real one."""

    def __init__(self, name="lazy:0"):
        super().__init__()
        self.name = name
        self.device = torch.device(name)
        self.uploads = self.downloads = 0
        #: Whatever needs more of its memory then fails.
        self.is_full = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = function.__name__
        tensors = list(_tensors([args, *kwargs.values()]))
        placed = list(map(_is_placed, tensors))
        if self.is_full and any(placed):
            _require_no_memory(function, args, kwargs)
        if name == "to":
            return self._to(function, args, kwargs)
        if kwargs.get("device") == self.device:
            return self._place(function(*args, **kwargs | {"device": "cpu"}))
        if not any(placed):
            return function(*args, **kwargs)
        if name == "cpu":
            return self._move(args[0], to_device=False)
        if name == "copy_":
            self.uploads += placed == [True, False]
            self.downloads += placed == [False, True]
            return function(*args, **kwargs)
        if name == "__get__" and function.__self__ is torch.Tensor.device:
            return self.device
        assert all(placed), f"{name} mixes devices"
        assert name not in _HOST_ONLY, f"{name} needs a tensor on the host"
        in_doubles = all(tensor.dtype in _DOUBLES for tensor in tensors)
        assert name not in _PRODUCTS or in_doubles, f"{name} does not give the same bits on CUDA"
        if name in _DIVISIONS and len(placed) != 2:
            assert _in_kornia(), "CUDA would multiply by the reciprocal"
        return self._place(function(*args, **kwargs))

    def _to(self, function, args, kwargs):
        tensor, *options = args
        target = kwargs.pop("device", None)
        if options and isinstance(options[0], torch.device | str):
            target = options.pop(0)
        if options and isinstance(options[0], torch.Tensor):
            target = self.device if _is_placed(options[0]) else "cpu"
        moved = tensor
        if target is not None:
            moved = self._move(tensor, torch.device(target) == self.device)
        result = function(moved, *options, **kwargs)
        return self._place(result) if _is_placed(moved) else result

    def _move(self, tensor, to_device):
        if _is_placed(tensor) == to_device:
            return tensor
        self.uploads += to_device
        self.downloads += not to_device
        return self._place(tensor.clone()) if to_device else tensor.clone()

    def _place(self, result):
        for tensor in _tensors(result):
            assert self.device.type != "mps" or tensor.dtype not in _DOUBLES, "MPS has no float64"
            tensor.placed = True
        return result
