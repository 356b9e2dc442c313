"""The opaque handle that `keep=True` returns.

A handle behaves as the array that it stands for: a write through one of its views shows in all of
them. When host code needs such a view, the values move to the host for good.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from ._array import Alias, Array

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


class _Memory:
    """What a handle shares with its views."""

    __slots__ = ("on_host", "values")

    def __init__(self, values: Array) -> None:
        #: An `Array`, or the NumPy array that has replaced it.
        self.values: Any = values
        self.on_host = False

    def move_to_host(self, values: Array) -> None:
        self.values, self.on_host = values.download(), True


class KeptOnDevice:
    __slots__ = ("_axes", "_memory")
    _memory: _Memory
    #: How this view is transposed.
    _axes: tuple[int, ...] | None

    def __init__(self, memory: _Memory, axes: tuple[int, ...] | None = None) -> None:
        object.__setattr__(self, "_memory", memory)
        object.__setattr__(self, "_axes", axes)

    def __repr__(self) -> str:
        # Debuggers and tracebacks print locals, so this one use is allowed.
        values = self._memory.values
        shape = tuple(values.shape[axis] for axis in self._axes or range(len(values.shape)))
        return f"<{values.dtype} array of shape {shape}, kept by keep=True>"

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


def keep(array: Array) -> KeptOnDevice:
    global in_use
    in_use = True
    return KeptOnDevice(_Memory(array))


def content(handle: KeptOnDevice) -> Any:
    """The handle's values as they are now: an `Array`, or a NumPy array."""
    values = handle._memory.values
    return values if handle._axes is None else values.transpose(handle._axes)


def follow(handle: KeptOnDevice, alias: Alias, *, on_device: bool) -> Any:
    """The result of a kernel that gave back `handle` itself, or a view of it."""
    memory, axes = handle._memory, handle._axes
    if alias.axes is not None:
        axes = alias.axes if axes is None else tuple(axes[axis] for axis in alias.axes)
        handle = KeptOnDevice(memory, axes)
    values = alias.values
    if axes is not None:
        values = values.transpose(tuple(map(axes.index, range(len(axes)))))
    if on_device:
        memory.values = values
        return handle
    memory.move_to_host(values)
    return content(handle)


def to_host(value: Any, *, shared: bool = False) -> Any:
    """`value` with any handle downloaded, also inside a list or a tuple.

    With `shared`, the handle stands for the downloaded array from then on, and sees writes to it.
    """
    kind = type(value)
    if kind is KeptOnDevice:
        memory = value._memory
        if shared and not memory.on_host:
            memory.move_to_host(memory.values)
        return content(value) if memory.on_host else content(value).download()
    if (kind is list or kind is tuple) and KeptOnDevice in map(type, value):
        return kind(
            to_host(item, shared=shared) if type(item) is KeptOnDevice else item for item in value
        )
    return value
