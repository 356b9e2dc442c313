"""`--compare`: two folders of checkpoints."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from codedag_lint.verify.collecting import MANIFEST, read_manifest
from codedag_lint.verify.difference import Difference, Tolerance, of_labels, of_parts
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.files import DESCRIBED, Unreadable, load
from codedag_lint.verify.report import Report, entry, shown
from codedag_lint.verify.values import Part

_GOLDEN_PREFIX = "golden_"
#: What the collector adds to a name for a child process, and for a later call.
_OCCASION = re.compile(r"(@p\d+)*(@\d+)?$")
_FORMS = "a .npy or .npz file, golden_NAME.bin or NAME.data"
#: Files with these endings may well be meant as checkpoints.
_UNREAD = (".bin", ".raw", ".dat", ".pt", ".pth", ".pkl", ".pickle", ".safetensors", ".h5")


class _File(NamedTuple):
    path: Path
    #: Its entry in the manifest. Without one, its name is all that is known.
    facts: dict[str, Any]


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
        if (path.suffix in (*DESCRIBED, ".bin", ".data") or path.name == MANIFEST)
        and path.is_file()
        and not (holds_other and other.resolve() in path.resolve().parents)
    ]

    def key(path: Path) -> str:
        return path.relative_to(folder).as_posix().removesuffix(".npy")

    recorded = {
        key(path.with_name(facts["file"])): _File(path.with_name(facts["file"]), facts)
        for path in paths
        if path.name == MANIFEST
        for facts in read_manifest(path)[1]
    }
    found = {key(path): path for path in paths if path.suffix in DESCRIBED}
    raw = [p for p in paths if p.suffix == ".data" or p.match(f"{_GOLDEN_PREFIX}*.bin")]
    # One folder may hold both sides' raw files.
    for path in [path for path in raw if path.suffix == own_suffix] or raw:
        name = path.stem.removeprefix(_GOLDEN_PREFIX) if path.suffix == ".bin" else path.stem
        if found.setdefault(name, path) != path:
            raise VerifyError(f"{found[name]} and {path} are both the checkpoint `{name}`.")
    others = sorted(found.keys() - recorded.keys(), key=_natural)
    return recorded | {
        name: _File(found[name], {"name": name.removesuffix(".npz")}) for name in others
    }, bool(recorded)


def _without_prefix(golden: dict[str, _File], actual: dict[str, _File]) -> dict[str, _File]:
    """`golden_NAME.npy` is the counterpart of `NAME`, unless the other side has that name too."""
    renamed = {}
    for key, file in golden.items():
        name = key.removeprefix(_GOLDEN_PREFIX)
        is_meant = key not in actual and name in actual and name not in golden
        renamed[name if is_meant else key] = file
    return renamed


def _across_processes(*sides: dict[str, _File]) -> list[dict[str, _File]]:
    """A name that no run has used twice is paired whichever worker has recorded it."""
    names = [
        {key: _OCCASION.sub("", key) if "file" in file.facts else key for key, file in side.items()}
        for side in sides
    ]
    uses = Counter(names[0].values()) | Counter(names[1].values())
    return [
        {name if uses[name] == 1 else key: side[key] for key, name in named.items()}
        for side, named in zip(sides, names, strict=True)
    ]


def _unread(folders: tuple[Path, Path]) -> list[str]:
    paths = sorted({path for folder in folders for path in folder.rglob("*")})
    unread = [p for p in paths if p.suffix in _UNREAD and not p.match(f"{_GOLDEN_PREFIX}*.bin")]
    more = f" and {len(unread) - 1} more" * (len(unread) > 1)
    return [f"Not compared: {shown(path)}{more}. A checkpoint is {_FORMS}." for path in unread[:1]]


def _compared(
    files: dict[str, _File | None], dtype: np.dtype[Any], tolerance: Tolerance
) -> tuple[Difference, tuple[Part, Part] | None] | None:
    """The first mismatch in one checkpoint, with its arrays."""
    loaded, is_raw = [], []
    for side, file in files.items():
        if file is None or not file.path.exists():
            return Difference("missing", message=f"it is missing from the {side} folder"), None
        try:
            arrays = load(file.path, dtype)
        except Unreadable as error:
            return Difference("unreadable", message=f"{shown(file.path)} {error}"), None
        named = str(file.facts.get("dtype") or "")
        loaded.append({key: Part(array, named or own) for key, (array, own) in arrays.items()})
        is_raw.append(file.path.suffix not in DESCRIBED)
    if wrong_length := of_labels(*loaded):
        return wrong_length, None
    for label in loaded[0]:
        golden, actual = (side[label] for side in loaded)
        if any(is_raw):  # A raw file has only a length.
            if golden.array.size != actual.array.size:
                sizes = f"it has {actual.array.size} values, and the golden one {golden.array.size}"
                message = f"the length differs: {sizes}; a file may be truncated"
                return Difference("length", "", message, [*golden.array.shape], golden.dtype), None
            shape = (actual if is_raw[0] else golden).array.shape
            golden, actual = (Part(a.reshape(shape), name) for a, name in (golden, actual))
        found = of_parts(golden, actual, tolerance, label)
        if found and found.is_mismatch:
            return found, (golden, actual)
    return None


def compare_folders(
    golden_folder: Path, actual_folder: Path, tolerance: Tolerance, dtype: str, out: Path
) -> Report:
    """Raises VerifyError."""
    raw = raw_dtype(dtype)
    golden, golden_is_recorded = _listing(golden_folder, actual_folder, ".bin")
    actual, actual_is_recorded = _listing(actual_folder, golden_folder, ".data")
    if not golden:
        raise VerifyError(f"`{golden_folder}` has no checkpoint, which is {_FORMS}.")
    if golden_is_recorded and actual_is_recorded:
        golden, actual = _across_processes(golden, actual)
    golden = _without_prefix(golden, actual)
    keys = list(golden | actual if golden_is_recorded else actual | golden)
    if not (golden_is_recorded or actual_is_recorded):
        keys.sort(key=_natural)
    report = Report(out, details={"checkpoints": len(keys)})
    report.warnings += _unread((golden_folder, actual_folder))
    for key in keys:
        mismatch = _compared({"golden": golden.get(key), "actual": actual.get(key)}, raw, tolerance)
        if mismatch is None:
            continue
        found, pair = mismatch
        files = [side[key] for side in (golden, actual) if key in side]
        facts = {name: value for file in files for name, value in file.facts.items()}
        # A recorded name is the program's own. That of a file may be escaped.
        facts = next((file.facts for file in reversed(files) if "file" in file.facts), facts)
        found.part = str(facts.get("part", "")) + found.part
        path = shown(files[-1].path)
        item = entry(facts["name"], str(facts.get("filename", path)), facts.get("row"), found)
        picture = report.draw(key, *pair) if pair and not report.divergences else None
        report.divergences.append(
            item | {"call": facts.get("call"), "file": path, "picture": picture}
        )
        report.match = False
    return report
