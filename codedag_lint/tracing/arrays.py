"""Recognises and describes arrays. It imports no library, and runs none of the user's code."""

import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from math import prod
from typing import Any

from codedag_lint.tracing.trace import Value

#: Up to `IMAGE` they allow a weak reference, and from `LIST` they are containers.
UNSEEN, NDARRAY, TENSOR, IMAGE, KEPT, SCALAR, LIST, TUPLE, DICT = range(1, 10)

#: The class of the arrays that each library's functions return.
LIBRARIES = {
    **dict.fromkeys(("numpy", "cv2", "librosa", "scipy"), "numpy.ndarray"),
    **dict.fromkeys(("torch", "torchvision", "torchaudio", "kornia"), "torch.Tensor"),
    "PIL": "PIL.Image.Image",
}

_BY_NAME = {
    f"{__name__}.Unseen": UNSEEN,
    "numpy.ndarray": NDARRAY,
    "torch.Tensor": TENSOR,
    "PIL.Image.Image": IMAGE,
    "numpy.number": SCALAR,
    "builtins.list": LIST,
    "builtins.tuple": TUPLE,
    "builtins.dict": DICT,
}
#: The dtype and the channels of Pillow's modes, other than those with one byte for each letter.
_MODES = {
    "1": ("bool", 1, 1),
    "I": ("int32", 4, 1),
    "F": ("float32", 4, 1),
    "YCbCr": ("uint8", 1, 3),
    **dict.fromkeys(("I;16", "I;16L", "I;16B", "I;16N"), ("uint16", 2, 1)),
}
_MAX_DEPTH = 3
_MAX_ITEMS = 4096
#: A container is left once it has shown this many items without an array.
_PATIENCE = 24
_MAX_TYPES = 10_000
_INT = frozenset((int,))


class Unseen:
    """Stands for a temporary of a frame that has no probes."""

    def __init__(self, class_name: str) -> None:
        self.class_name = class_name


class _Kinds(dict[type, int]):
    def __missing__(self, kind: type) -> int:
        if len(self) > _MAX_TYPES:
            self.clear()
        names = [f"{each.__module__}.{each.__name__}" for each in kind.__mro__]
        found = next((_BY_NAME[name] for name in names if name in _BY_NAME), 0)
        self[kind] = KEPT if names[0].endswith("._kept.KeptOnDevice") else found
        return self[kind]


#: What values of each type are, or 0. `isinstance` would ask the value itself.
KINDS = _Kinds()


def find_arrays(value: Any) -> list[Any]:
    """The value if it is an array or a NumPy scalar, or else the arrays that it contains."""
    kind = KINDS[type(value)]
    if kind < LIST:
        return [value] if kind else []
    found: list[Any] = []
    _search(value, kind, found, _MAX_DEPTH, _PATIENCE)
    return found


def _search(container: Any, kind: int, found: list[Any], depth: int, patience: int) -> int:
    items: Iterable[Any]
    if kind == DICT:
        items = list(islice(dict.values(container), _MAX_ITEMS))
    else:
        items = list.__iter__(container) if kind == LIST else tuple.__iter__(container)
    for item in items:
        inner = KINDS[type(item)]
        if 0 < inner < SCALAR:
            found.append(item)
            patience = _PATIENCE
        elif inner >= LIST and depth > 1:
            # A long list of numbers must not hide the array that follows it.
            before = len(found)
            _search(item, inner, found, depth - 1, patience // 3)
            patience = _PATIENCE if len(found) > before else patience - 1
        else:
            patience -= 1
        if patience <= 0 or len(found) >= _MAX_ITEMS:
            break
    return patience


@lru_cache(maxsize=256)
def _name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def inspect_array(array: Any, kind: int) -> tuple[Value, Any]:
    """Its description, and the object whose memory it is a view of, if any."""
    if kind == NDARRAY:
        if type(array) is not (plain := sys.modules["numpy"].ndarray):
            return _of_ndarray(plain.view(array, plain)), plain.base.__get__(array)
        return _described("ndarray", array.shape, array.dtype), array.base
    if kind == TENSOR:
        # Subclasses and modes of torch would see each of these reads.
        with sys.modules["torch"]._C.DisableTorchFunction():
            return _of_tensor(array), array._base
    if kind == IMAGE:
        return _of_image(array.mode, *array.size), None
    if kind == KEPT:
        memory = array._memory
        shape = tuple((array._views[-1] if array._views else memory).shape)
        size = prod(shape) * memory.dtype.itemsize
        return Value("ndarray", shape, _name(memory.dtype), size, "kept"), None
    return (unknown_value() if kind == UNSEEN else _of_ndarray(array)), None


def unknown_value() -> Value:
    return Value("ndarray", (), "", 0)


def _of_ndarray(array: Any) -> Value:
    return _described("ndarray", array.shape, array.dtype)


@lru_cache(maxsize=256)
def _described(kind: Any, shape: tuple[int, ...], dtype: Any, device: object = "cpu") -> Value:
    """Arrays that are alike share one."""
    return Value(kind, shape, _name(dtype), prod(shape) * dtype.itemsize, _name(device))


@lru_cache(maxsize=256)
def _of_image(mode: str, width: int, height: int) -> Value:
    dtype, size, channels = _MODES.get(mode) or ("uint8", 1, len(mode))
    shape = (height, width, *([channels] if channels > 1 else []))
    return Value("image", shape, dtype, prod(shape) * size)


def _of_tensor(tensor: Any) -> Value:
    try:
        shape = tuple(tensor.shape)
    except RuntimeError:  # A nested tensor has none.
        shape = ()
    if not _INT.issuperset(map(type, shape)):
        # A symbolic size must not be asked for its value.
        shape = tuple(size if type(size) is int else 0 for size in shape)
    return _described("tensor", shape, tensor.dtype, tensor.device)
