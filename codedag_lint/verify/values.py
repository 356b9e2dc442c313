"""Takes a program's value apart into labelled NumPy arrays."""

from __future__ import annotations

import sys
from array import array as PlainArray
from collections import deque
from collections.abc import Iterator, Mapping, ValuesView
from dataclasses import fields, is_dataclass
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

TEXT = "text"
#: The most levels of containers that are looked into.
_MAX_DEPTH = 8
_NUMBERS = (bool, int, float, complex)


class Part(NamedTuple):
    """An array, and the name of its type in the program, which NumPy may lack."""

    array: NDArray[Any]
    dtype: str


def is_kept(value: object) -> bool:
    """Whether it is a handle of `ops`, or of a copy of it. `isinstance` would raise."""
    return type(value).__name__ == "KeptOnDevice"


def is_a(value: object, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and issubclass(type(value), kind)


def is_bulk(value: object) -> bool:
    kinds = ("numpy", "ndarray"), ("torch", "Tensor"), ("PIL.Image", "Image")
    return any(is_a(value, *kind) for kind in kinds)


def parts(value: Any, label: str = "", *, objects: bool = False) -> dict[str, Part]:
    """By a label such as `[0].mask`. The arrays may share the value's memory.

    With `objects`, the attributes of any other object count too.
    """
    return dict(_walk(value, label, objects, ()))


def _walk(
    value: Any, label: str, objects: bool, holders: tuple[int, ...]
) -> Iterator[tuple[str, Part]]:
    if is_kept(value):
        value = sys.modules[type(value).__module__].to_host(value)
    elif type(value).__module__.endswith("._tails.deferred"):
        value = value._real()
    try:
        part = _part(value)
        is_entered = part is None and len(holders) < _MAX_DEPTH and id(value) not in holders
        items = _items(value, objects) if is_entered else []
    except Exception:  # An image that is closed, say. The program must not fail for that.
        return
    if part is not None:
        yield label, part
    for step, item in items:
        yield from _walk(item, label + step, objects, (*holders, id(value)))


def _items(value: Any, objects: bool) -> list[tuple[str, Any]]:
    if is_a(value, "numpy.ma", "MaskedArray"):
        return [("", value.filled()), (".mask", sys.modules["numpy.ma"].getmaskarray(value))]
    if _is_record(value):
        return [(f"[{name!r}]", value[name]) for name in value.dtype.names]
    if is_a(value, "numpy", "ndarray"):
        value = list(value.flat)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if is_a(value, "pandas", "DataFrame"):
        value = dict(value.items())
    if isinstance(value, list | tuple | deque | ValuesView):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        # The `repr` of another key may hold an address.
        return [
            (f"[{key!r}]" if isinstance(key, str | int | tuple) else f"[{index}]", item)
            for index, (key, item) in enumerate(value.items())
        ]
    if is_a(value, "torch", "Tensor"):
        return _items(value.unbind(), objects) if value.is_nested else []
    if is_dataclass(type(value)):
        return [(f".{each.name}", getattr(value, each.name, None)) for each in fields(value)]
    if is_a(value, "torch.nn", "Module"):
        return _items(value.state_dict(), objects) if objects else []
    if not objects or callable(value) or type(value) is type(sys):
        return []
    if hasattr(type(value), "__array__"):  # Those of pandas, JAX and the like.
        return [("", value.__array__())]
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    attributes = {name: getattr(value, name, None) for name in slots if not name.startswith("_")}
    attributes |= getattr(value, "__dict__", {})
    return [(f".{name}", item) for name, item in attributes.items()]


def _is_record(value: Any) -> bool:
    is_numpy = is_a(value, "numpy", "ndarray") or is_a(value, "numpy", "void")
    return is_numpy and bool(value.dtype.names)


def _part(value: Any) -> Part | None:
    if _is_record(value) or is_a(value, "numpy.ma", "MaskedArray"):
        return None
    is_numbers = type(value) in (list, tuple) and all(type(item) in _NUMBERS for item in value)
    is_numbers |= isinstance(value, range | bytearray | memoryview | PlainArray)
    is_scalar = isinstance(value, Number | str | bytes) or is_a(value, "numpy", "generic")
    if is_a(value, "torch", "Tensor"):
        return None if value.is_meta or value.is_nested else _tensor_part(value)
    if is_a(value, "scipy.sparse", "spmatrix") or is_a(value, "scipy.sparse", "sparray"):
        value = value.toarray()
    if not (is_numbers or is_scalar or is_bulk(value)):
        return None
    import numpy as np

    array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
    if array.dtype.hasobject or array.dtype.kind == "T":
        if array.ndim:
            return None
        array = np.asarray(str(value))  # An integer of over 64 bits, say.
    return Part(array, dtype_name(array))


def dtype_name(array: NDArray[Any]) -> str:
    return TEXT if array.dtype.kind in "US" else array.dtype.name


def _tensor_part(tensor: Any) -> Part:
    name = str(tensor.dtype).removeprefix("torch.")
    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    try:
        return Part(tensor.numpy(force=True), name)
    except TypeError:  # bfloat16 and the 8-bit floats all fit in float32.
        return Part(tensor.float().numpy(force=True), name)
