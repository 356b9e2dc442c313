"""Every way to make a tensor on a GPU, or to move one, done on the CPU."""

from functools import update_wrapper
from numbers import Integral
from typing import Any

import torch

from codedag_lint.simulator.cluster.following import place, seen_on
from codedag_lint.simulator.cluster.node import device_of, label, node, set_label
from codedag_lint.simulator.cluster.patching import (
    Function,
    returning,
    sees_gpus,
    stand_in,
    two_faced,
    wrap,
)
from codedag_lint.simulator.internals import disguise

_DEVICE = torch.device
_CPU = _DEVICE("cpu")
_PINNED = "_codedag_pinned"
#: Beside those that a default device applies to.
_FACTORIES = (
    "empty_like", "from_file", "full_like", "normal", "ones_like", "rand_like", "randint_like",
    "randn_like", "zeros_like",
)  # fmt: skip
_METHODS = ("new", "new_empty", "new_empty_strided", "new_full", "new_ones", "new_tensor",
            "new_zeros")  # fmt: skip
_LEGACY = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")
_TO: Function = torch.Tensor.to
#: These return their argument, or a view of it, where they can.
_SHARING = ("as_tensor", "asarray")


def _is_host(device: object) -> bool:
    return isinstance(device, str | _DEVICE) and str(device).startswith("cpu")


def _pinned(tensor: Any) -> Any:
    setattr(tensor.untyped_storage(), _PINNED, True)
    return tensor


def _make(function: Function, values: Any, options: dict[str, Any], is_seen: bool) -> Any:
    if options.get("pin_memory"):
        return _pinned(_make(function, values, {**options, "pin_memory": False}, is_seen))
    device = options.get("device")
    index = node.index_of(device)
    if index is None and not (is_seen and node.latest is not None and _is_host(device)):
        return function(*values, **options)
    source = values[0] if values else None
    was_on = device_of(source) if isinstance(source, torch.Tensor) else None
    made = function(*values, **{**options, "device": _CPU})
    if function.__name__ in _SHARING and was_on != index:
        made = made.clone()
    return _put(made, index)


def _put(tensor: Any, index: int | None) -> Any:
    if index is not None:
        return place(tensor, index)
    label(tensor, None)
    return tensor


class _Factory:
    """Like a built-in function it does not bind, and it equals the one that overrides are given."""

    def __init__(self, function: Function) -> None:
        self._function = function
        update_wrapper(self, function)
        disguise.script_as(self, function)

    def __call__(self, *values: Any, **options: Any) -> Any:
        if "device" in options or "pin_memory" in options:
            return _make(self._function, values, options, sees_gpus())
        return self._function(*values, **options)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._function

    def __hash__(self) -> int:
        return hash(self._function)

    def __repr__(self) -> str:
        return repr(self._function)

    def __reduce__(self) -> Any:
        return self._function.__reduce__()


def _method(function: Function) -> Function:
    def method(*values: Any, **options: Any) -> Any:
        if "device" in options or "pin_memory" in options:
            return _make(function, values, options, sees_gpus())
        return function(*values, **options)

    return update_wrapper(method, function)


def move(tensor: torch.Tensor, index: int | None, *values: Any, **options: Any) -> Any:
    """A move between devices copies, and one to where the tensor is does not."""
    if seen_on(tensor) == index:
        moved = _TO(tensor, _CPU, *values, **options)
        return moved if moved is tensor and index is None else _put(moved, index)
    return _put(_TO(tensor, _CPU, *values[:2], **{**options, "copy": True}), index)


def _to(tensor: torch.Tensor, *values: Any, **options: Any) -> Any:
    target = values[0] if values else options.get("device")
    if isinstance(target, torch.Tensor):
        if node.latest is None or target.is_meta or not sees_gpus():
            return _TO(tensor, *values, **options)
        return move(tensor, seen_on(target), target.dtype, *values[1:], **options)
    index = node.index_of(target)
    if index is None and not (node.latest is not None and _is_host(target) and sees_gpus()):
        return _TO(tensor, *values, **options)
    options.pop("device", None)
    return move(tensor, index, *values[1:], **options)


def _cuda(tensor: Any, device: object = None, non_blocking: bool = False, **options: Any) -> Any:
    index = seen_on(tensor) if device is None else None
    return move(tensor, node.gpu(device) if index is None else index, **options)


def _type_name(kind: object) -> str:
    return f"{kind.__module__}.{kind.__name__}" if isinstance(kind, type) else str(kind)


def _legacy_type(name: str) -> Any:
    """Such as `torch.cuda.FloatTensor`."""
    on_host = getattr(torch, name)

    class Meta(type):
        def __call__(cls, *values: Any, device: object = None) -> Any:
            return place(on_host(*values).clone(), node.gpu(device))

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, on_host) and device_of(value) is not None

    return Meta(name, (), {"__module__": "torch.cuda", "dtype": on_host.dtype, "is_cuda": True})


def _install_methods() -> None:
    tensor: Any = torch.Tensor
    cpu, kind, type_as = tensor.cpu, tensor.type, tensor.type_as

    def to_host(self: Any, **options: Any) -> Any:
        return cpu(self, **options) if device_of(self) is None else move(self, None, **options)

    def to_type(self: Any, dtype: Any = None, *values: Any, **options: Any) -> Any:
        if dtype is None:
            name = kind(self)
            return name if device_of(self) is None else name.replace("torch.", "torch.cuda.")
        name = _type_name(dtype)
        if name.startswith("torch.cuda."):
            return _cuda(kind(self, name.replace("cuda.", "")))
        converted = kind(self, dtype, *values, **options)
        return converted if isinstance(dtype, torch.dtype) else to_host(converted)

    def like(self: Any, other: Any) -> Any:
        if node.latest is None or not isinstance(other, torch.Tensor) or other.is_meta:
            return type_as(self, other)
        return move(self, seen_on(other), other.dtype)

    tensor.to = update_wrapper(_to, _TO)
    tensor.cuda = update_wrapper(_cuda, tensor.cuda)
    two_faced(tensor, "cpu", to_host)
    two_faced(tensor, "type", to_type)
    two_faced(tensor, "type_as", like)
    tensor.pin_memory = lambda self, device=None: (
        self if self.is_pinned() else _pinned(self.clone())
    )
    tensor.is_pinned = lambda self, device=None: hasattr(self.untyped_storage(), _PINNED)
    disguise.allow_before_initialization(tensor.to, tensor.cuda, tensor.cpu)
    tensor.record_stream = returning(None)
    for name in _METHODS:
        setattr(tensor, name, _method(getattr(tensor, name)))

    @wrap(torch.nn.Module, "to")
    def module_to(original: Function, module: Any, *values: Any, **options: Any) -> Any:
        """It reads its arguments in C++, where a number may not mean CUDA."""
        if values and isinstance(values[0], torch.Tensor) and not values[0].is_meta:
            index = device_of(values[0])
            values = (_CPU if index is None else index, values[0].dtype, *values[1:])
        if values and (index := node.index_of(values[0])) is not None:
            values = (_DEVICE("cuda", index), *values[1:])
        elif (index := node.index_of(options.get("device"))) is not None:
            options["device"] = _DEVICE("cuda", index)
        return original(module, *values, **options)


def _install_factories() -> None:
    defaulted = disguise.default_device_factories()
    for owner in (torch, torch.fft, torch.nested):
        for name, value in list(vars(owner).items()):
            if name in _FACTORIES or any(value is factory for factory in defaulted):
                setattr(owner, name, _Factory(value))
    for name in _LEGACY:
        setattr(torch.cuda, f"{name}Tensor", _legacy_type(f"{name}Tensor"))

    @wrap(disguise.default_device_mode(), "__torch_function__")
    def by_default(
        original: Function, mode: Any, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = kwargs or {}
        if mode.device.type == "cuda" and func in defaulted and options.get("device") is None:
            return _make(func, args, {**options, "device": mode.device}, True)
        return original(mode, func, types, args, kwargs)

    def default_device() -> torch.device:
        device = disguise.default_device() or _CPU
        return device if (index := node.index_of(device)) is None else _DEVICE("cuda", index)

    two_faced(torch, "get_default_device", default_device)

    @wrap(torch, "set_default_tensor_type")
    def default_type(original: Function, kind: Any) -> None:
        name = _type_name(kind)
        original(name.replace("cuda.", ""))
        if "cuda." in name or disguise.default_device() == _DEVICE("cuda"):
            torch.set_default_device("cuda" if "cuda." in name else None)


def _install_devices() -> None:
    """In a build without CUDA, `torch.device(0)` fails or names another kind of device."""

    def device(*values: Any, **options: Any) -> torch.device:
        if len(values) == 1 and not options and isinstance(values[0], Integral):
            return _DEVICE("cuda", int(values[0]))
        return _DEVICE(*values, **options)

    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        stand_in(torch, "device", device)
        wrap(torch, "set_default_device")(lambda real, it: real(it if it is None else device(it)))
    generator = torch.Generator
    stand_in(
        torch,
        "Generator",
        lambda device="cpu": generator(device if node.index_of(device) is None else "cpu"),
    )


def _install_loading() -> None:
    def restore(storage: Any, location: Any) -> Any:
        index = node.index_of(location)
        if index is None:
            return None
        place(None, index)
        set_label(storage, index)
        return storage

    # Ahead of CUDA's own, which is at 20. What is saved stays tagged as the CPU's, and loads here.
    torch.serialization.register_package(15, returning(None), restore)

    @wrap(torch.jit, "load")
    def load(original: Function, f: Any, map_location: Any = None, *rest: Any, **more: Any) -> Any:
        index = node.index_of(map_location)
        module = original(f, _CPU if index is not None else map_location, *rest, **more)
        return module if index is None else module.to(_DEVICE("cuda", index))

    storage: Any = torch.UntypedStorage
    storage.cuda = lambda self, device=None, non_blocking=False: restore(self, node.gpu(device))


def install() -> None:
    _install_factories()
    _install_methods()
    _install_devices()
    _install_loading()
