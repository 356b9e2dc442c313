"""`--compare`: two folders of checkpoints."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from codedag_lint.verify.collecting import MANIFEST, read_manifest
from codedag_lint.verify.difference import Difference, Tolerance, of_parts
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.report import Report, entry, shown
from codedag_lint.verify.values import Part, dtype_name

_GOLDEN_PREFIX = "golden_"


class _File(NamedTuple):
    path: Path
    #: Its entry in the manifest. Without one, its name is all that is known.
    facts: dict[str, Any]


class _Unreadable(Exception):
    """The message says why, as a clause that follows the file's name."""


def raw_dtype(name: str) -> np.dtype[Any]:
    """Raises VerifyError."""
    try:
        dtype = np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.kind not in "biufc":
        raise VerifyError(f"--dtype needs a numeric type of NumPy, such as float16, not `{name}`.")
    return dtype


def _natural(name: str) -> tuple[list[Any], str]:
    pieces = re.split(r"([0-9]+)", name)
    return [int(each) if index % 2 else each for index, each in enumerate(pieces)], name


def _listing(folder: Path, other: Path, own_suffix: str) -> tuple[dict[str, _File], bool]:
    """The checkpoints in order, and whether that is the recorded one. Raises VerifyError."""
    if not folder.is_dir():
        raise VerifyError(f"--compare needs two folders, and `{folder}` is not one.")
    holds_other = folder.resolve() in other.resolve().parents
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if (path.suffix in (".npy", ".bin", ".data") or path.name == MANIFEST)
        and path.is_file()
        and not (holds_other and other.resolve() in path.resolve().parents)
    ]

    def key(path: Path) -> str:
        return path.relative_to(folder).with_suffix("").as_posix()

    recorded = {
        key(path.with_name(facts["file"])): _File(path.with_name(facts["file"]), facts)
        for path in paths
        if path.name == MANIFEST
        for facts in read_manifest(path)[1]
    }
    found = {key(path): path for path in paths if path.suffix == ".npy"}
    raw = [p for p in paths if p.suffix == ".data" or p.match(f"{_GOLDEN_PREFIX}*.bin")]
    # One folder may hold both sides' raw files.
    for path in [path for path in raw if path.suffix == own_suffix] or raw:
        name = path.stem.removeprefix(_GOLDEN_PREFIX) if path.suffix == ".bin" else path.stem
        if found.setdefault(name, path) != path:
            raise VerifyError(f"{found[name]} and {path} are both the checkpoint `{name}`.")
    others = sorted(found.keys() - recorded.keys(), key=_natural)
    return recorded | {name: _File(found[name], {"name": name}) for name in others}, bool(recorded)


def _load_npy(path: Path) -> Any:
    layout = np.lib.format
    with open(path, "rb") as file:
        try:
            is_first = layout.read_magic(file) == (1, 0)
            read = layout.read_array_header_1_0 if is_first else layout.read_array_header_2_0
            shape, _, dtype = read(file)
        except Exception:  # NumPy lets the errors of Python's parser through.
            raise _Unreadable("is truncated, or is not a .npy file") from None
        held = path.stat().st_size - file.tell()
    if dtype.hasobject:
        raise _Unreadable("holds pickled objects, which are never loaded")
    if held < (needed := math.prod(shape) * dtype.itemsize):
        raise _Unreadable(f"is truncated: it has {held} of {needed} bytes")
    try:
        return np.load(path, mmap_mode="r" if needed else None, allow_pickle=False)
    except ValueError:
        raise _Unreadable("is not a .npy file") from None


def _load(file: _File, dtype: np.dtype[Any]) -> Part:
    try:
        if file.path.suffix == ".npy":
            array = _load_npy(file.path)
        elif (size := file.path.stat().st_size) % dtype.itemsize:
            raise _Unreadable(f"is truncated: {size} bytes are no whole number of {dtype} values")
        else:
            array = np.memmap(file.path, dtype, "r") if size else np.empty(0, dtype)
    except OSError as error:
        raise _Unreadable(f"cannot be read: {error.strerror}") from None
    return Part(array, str(file.facts.get("dtype") or dtype_name(array)))


def _pair(files: dict[str, _File | None], dtype: np.dtype[Any]) -> tuple[Part, Part] | Difference:
    loaded, shapes = [], []
    for side, file in files.items():
        if file is None or not file.path.exists():
            return Difference("missing", message=f"it is missing from the {side} folder")
        try:
            loaded.append(_load(file, dtype))
        except _Unreadable as error:
            return Difference("unreadable", message=f"{shown(file.path)} {error}")
        shapes += [loaded[-1].array.shape] if file.path.suffix == ".npy" else []
    golden, actual = loaded
    if len(shapes) == 2:
        return golden, actual
    # A raw file has only a length.
    if golden.array.size != actual.array.size:
        sizes = f"it has {actual.array.size} values, and the golden one {golden.array.size}"
        message = f"the length differs: {sizes}; a file may be truncated"
        return Difference("length", "", message, list(golden.array.shape), golden.dtype)
    shape = shapes[0] if shapes else golden.array.shape
    golden, actual = (Part(each.array.reshape(shape), each.dtype) for each in loaded)
    return golden, actual


def compare_folders(
    golden_folder: Path, actual_folder: Path, tolerance: Tolerance, dtype: str, out: Path
) -> Report:
    """Raises VerifyError."""
    raw = raw_dtype(dtype)
    golden, golden_is_recorded = _listing(golden_folder, actual_folder, ".bin")
    actual, actual_is_recorded = _listing(actual_folder, golden_folder, ".data")
    if not golden:
        raise VerifyError(
            f"`{golden_folder}` has no checkpoint: no .npy file, golden_NAME.bin or NAME.data."
        )
    keys = list(golden | actual if golden_is_recorded else actual | golden)
    if not (golden_is_recorded or actual_is_recorded):
        keys.sort(key=_natural)
    report = Report(out, details={"checkpoints": len(keys)})
    for key in keys:
        pair = _pair({"golden": golden.get(key), "actual": actual.get(key)}, raw)
        found = pair if isinstance(pair, Difference) else of_parts(*pair, tolerance)
        if found is None or not found.is_mismatch:
            continue
        files = [side[key] for side in (golden, actual) if key in side]
        facts = {name: value for file in files for name, value in file.facts.items()}
        # A recorded name is the program's own. That of a file may be escaped.
        facts = next((file.facts for file in reversed(files) if "file" in file.facts), facts)
        found.part = str(facts.get("part", ""))
        path = shown(files[-1].path)
        item = entry(facts["name"], str(facts.get("filename", path)), facts.get("row"), found)
        is_drawn = not isinstance(pair, Difference) and not report.divergences
        picture = report.draw(key, *pair) if is_drawn else None  # type: ignore[misc]
        report.divergences.append(
            item | {"call": facts.get("call"), "file": path, "picture": picture}
        )
        report.match = False
    return report
