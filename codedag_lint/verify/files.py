"""Reads the arrays in one checkpoint's file. It never loads a pickle."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from codedag_lint.verify.values import Part, parts

#: Files with these endings have their shapes and types in them.
DESCRIBED = (".npy", ".npz")


class Unreadable(Exception):
    """The message says why, as a clause that follows the file's name."""


def _header(file: IO[bytes], size: int) -> tuple[dict[str, Any], int]:
    """The arguments that make the array which follows, and its bytes. Raises Unreadable."""
    layout = np.lib.format
    try:
        is_first = layout.read_magic(file) == (1, 0)
        read = layout.read_array_header_1_0 if is_first else layout.read_array_header_2_0
        shape, is_fortran, dtype = read(file)
    except Exception:  # NumPy lets the errors of Python's parser through.
        raise Unreadable("is truncated, or is not a .npy file") from None
    if dtype.hasobject:
        raise Unreadable("holds pickled objects, which are never loaded")
    if min(shape, default=0) < 0:
        raise Unreadable("is not a .npy file")
    if (held := size - file.tell()) < (needed := math.prod(shape) * dtype.itemsize):
        raise Unreadable(f"is truncated: it has {held} of {needed} bytes")
    return {"shape": shape, "dtype": dtype, "order": "F" if is_fortran else "C"}, needed


def _npy(path: Path) -> dict[str, Any]:
    """`np.save` can add one array after another to an open file."""
    size = path.stat().st_size
    data = np.memmap(path, np.uint8, "r") if size else None
    arrays: dict[str, Any] = {}
    with open(path, "rb") as file:
        while not arrays or file.tell() < size:
            form, needed = _header(file, size)
            label = f"array {len(arrays) + 1}" if arrays else ""
            arrays[label] = np.ndarray(**form, buffer=data, offset=file.tell())
            file.seek(needed, 1)
    return arrays


def _npz(path: Path) -> dict[str, Any]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                with archive.open(member) as file:
                    form, needed = _header(file, member.file_size)
                    label = f"[{member.filename.removesuffix('.npy')!r}]"
                    arrays[label] = np.ndarray(**form, buffer=file.read(needed))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise Unreadable("is truncated, or is not a .npz file") from None
    return arrays


def _raw(path: Path, dtype: np.dtype[Any]) -> Any:
    if (size := path.stat().st_size) % dtype.itemsize:
        raise Unreadable(f"is truncated: {size} bytes are no whole number of {dtype} values")
    return np.memmap(path, dtype, "r") if size else np.empty(0, dtype)


def load(path: Path, raw_dtype: np.dtype[Any]) -> dict[str, Part]:
    """By label. A file's only array has an empty one. Raises Unreadable."""
    try:
        if path.suffix in DESCRIBED:
            arrays = _npy(path) if path.suffix == ".npy" else _npz(path)
        else:
            arrays = {"": _raw(path, raw_dtype)}
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None
    except (ValueError, TypeError):
        raise Unreadable(f"is not a {path.suffix} file") from None
    return {
        key: part for label, array in arrays.items() for key, part in parts(array, label).items()
    }
