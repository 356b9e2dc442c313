"""The opaque handle that `keep=True` returns.

A handle behaves as the array that it stands for: a write through one of its views shows in all of
them. When host code needs such a view, the values move to the host for good.
"""

from __future__ import annotations

import sys
from functools import reduce
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from ._array import Alias, Array, View

#: Until a handle has been made, a fallback need not search its arguments for one.
in_use = False


class KeptValueError(RuntimeError):
    """A result kept on the device reached code other than an `ops` function."""


def _refuse(*_args: object, **_kwargs: object) -> NoReturn:
    # Not a TypeError or an AttributeError: duck typing catches those and carries on.
    raise KeptValueError(
        "this value was kept on the device by `keep=True`, and only `ops` functions can use it. "
        "Remove `keep=True` from the call that made it, or run `codedag-lint --fix`: "
        "the `stale-keep` rule finds that call."
    )


def _current_stream(values: Array) -> Any:
    """None on a device that has only one."""
    kind = values.device.type
    has_streams = kind in ("cuda", "xpu")
    return (
        getattr(sys.modules["torch"], kind).current_stream(values.device) if has_streams else None
    )


class _Memory:
    """What a handle shares with its views."""

    __slots__ = ("dtype", "on_host", "shape", "stream", "values")

    def __init__(self, values: Array) -> None:
        #: An `Array`, or the host object that has replaced it.
        self.values: Any = values
        self.on_host = False
        self.dtype, self.shape = values.dtype, values.shape
        #: The last one that has worked on the values. That work may still be under way.
        self.stream = _current_stream(values)

    def join_stream(self) -> None:
        """The original had finished when it returned, whatever stream the program chose next."""
        if self.stream is None or self.on_host:
            return
        if (current := _current_stream(self.values)) != self.stream:
            current.wait_stream(self.stream)
            self.values.tensor.record_stream(current)
            self.stream = current

    def move_to_host(self, values: Array) -> None:
        self.join_stream()
        if not self.on_host:
            self.values, self.on_host = values.to_host(), True


class KeptOnDevice:
    __slots__ = ("_memory", "_views")
    _memory: _Memory
    #: The steps that lead from the memory to this view of it.
    _views: tuple[View, ...]

    def __init__(self, memory: _Memory, views: tuple[View, ...] = ()) -> None:
        object.__setattr__(self, "_memory", memory)
        object.__setattr__(self, "_views", views)

    def __repr__(self) -> str:
        # Debuggers and tracebacks print locals, so this one use is allowed.
        shape = self._views[-1].shape if self._views else self._memory.shape
        return f"<{self._memory.dtype} array of shape {shape}, kept by keep=True>"

    # Otherwise `isinstance(value, np.ndarray)` would take the other branch in silence.
    __class__ = property(_refuse)


_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHERS = (
    "getattr setattr delattr eq ne lt le gt ge hash bool len iter next reversed contains getitem "
    "setitem delitem call neg pos abs invert int float complex index round trunc floor ceil str "
    "bytes format buffer enter exit copy deepcopy reduce reduce_ex getstate array array_ufunc "
    "array_function"
)
for _name in (*_OTHERS.split(), *_BINARY.split(), *(f"r{name}" for name in _BINARY.split())):
    setattr(KeptOnDevice, f"__{_name}__", _refuse)


def keep(array: Array) -> Any:
    """A handle for the array. A scalar is never kept."""
    global in_use
    if not array.shape:
        return array.to_host()
    in_use = True
    return KeptOnDevice(_Memory(array))


def content(handle: KeptOnDevice) -> Any:
    """The handle's values as they are now: an `Array`, or a host object."""
    handle._memory.join_stream()
    values = handle._memory.values
    for view in handle._views:
        values = view.on_host(values) if handle._memory.on_host else values.view(view)
    return values


def follow(handle: KeptOnDevice, alias: Alias, *, on_device: bool) -> Any:
    """The result of a kernel that gave back `handle` itself, or a view of it."""
    memory = handle._memory
    if alias.view is not None:
        handle = KeptOnDevice(memory, (*handle._views, alias.view))
    values = _overwritten(handle, alias.values) if alias.written else memory.values
    if on_device:
        if values is not memory.values:
            memory.values, memory.stream = values, _current_stream(values)
        return handle
    memory.move_to_host(values)
    return content(handle)


def _overwritten(handle: KeptOnDevice, values: Array) -> Array:
    """The handle's whole memory after a write of `values` through its views."""
    import torch

    if not handle._views:
        return values
    old: Array = handle._memory.values
    index = torch.arange(old.size, dtype=torch.int64, device=values.device).reshape(old.shape)
    for view in handle._views:
        index = view.on_device(index)
    flat = old.share().on(values.device).reshape(-1)
    new = flat.scatter(0, index.reshape(-1), values.tensor.reshape(-1)).reshape(old.shape)
    return type(old)(new, old.dtype, old.strides, old.form)


def _downloaded(handle: KeptOnDevice) -> Any:
    try:
        return content(handle).to_host()
    except RuntimeError:  # torch copies to flip or to reshape, and the device may be full.
        whole = handle._memory.values.to_host()
        return reduce(lambda values, view: view.on_host(values), handle._views, whole)


def to_host(value: Any, *, shared: bool = False) -> Any:
    """`value` with any handle downloaded, also inside a list or a tuple.

    With `shared`, the handle stands for the downloaded array from then on, and sees writes to it.
    """
    kind = type(value)
    if kind is KeptOnDevice:
        memory = value._memory
        if shared:
            memory.move_to_host(memory.values)
        return content(value) if memory.on_host else _downloaded(value)
    if (kind is list or kind is tuple) and KeptOnDevice in map(type, value):
        return kind(
            to_host(item, shared=shared) if type(item) is KeptOnDevice else item for item in value
        )
    return value
