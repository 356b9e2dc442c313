"""The opaque handle that `keep=True` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from ._array import Array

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


class KeptOnDevice:
    __slots__ = ("_content",)
    #: An `Array`, or the NumPy array that replaced it when it was used as a destination.
    _content: Any

    def __init__(self, array: Array) -> None:
        global in_use
        in_use = True
        object.__setattr__(self, "_content", array)

    def __repr__(self) -> str:
        # Debuggers and tracebacks print locals, so this one use is allowed.
        return f"<{self._content.dtype} array of shape {self._content.shape}, kept by keep=True>"


_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHERS = (
    "getattr setattr delattr eq ne lt le gt ge hash bool len iter next reversed contains getitem "
    "setitem delitem call neg pos abs invert int float complex index round trunc floor ceil str "
    "bytes format buffer enter exit copy deepcopy reduce reduce_ex getstate array array_ufunc "
    "array_function"
)
for _name in (*_OTHERS.split(), *_BINARY.split(), *(f"r{name}" for name in _BINARY.split())):
    setattr(KeptOnDevice, f"__{_name}__", _refuse)


def to_host(value: Any, *, written: bool = False) -> Any:
    """`value` with any handle downloaded, also inside a list or a tuple.

    A handle that is about to be `written` stands for the downloaded array from then on, so that
    its later uses see the write.
    """
    kind = type(value)
    if kind is KeptOnDevice:
        from ._array import Array

        if not isinstance(value._content, Array):
            return value._content
        host = value._content.download()
        if written:
            object.__setattr__(value, "_content", host)
        return host
    if (kind is list or kind is tuple) and KeptOnDevice in map(type, value):
        return kind(
            to_host(item, written=written) if type(item) is KeptOnDevice else item for item in value
        )
    return value
