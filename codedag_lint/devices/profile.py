"""What work costs on a device, and the file that carries it to another machine."""

import json
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from reprlib import repr as shown

VERSION = 1
_MAX_FILE_BYTES = 1 << 16
#: Wide enough for any device, and narrow enough that no price overflows.
_LEAST_RATE, _GREATEST = 1, 1e30


class ProfileError(ValueError):
    """A profile cannot be read, written or used."""


@dataclass(frozen=True)
class Profile:
    """`docs/devices.md` says how each figure is measured."""

    name: str
    device: str
    #: Whether the figures were measured, on whatever machine. Otherwise they are assumptions.
    measured: bool
    launch_seconds: float
    copy_latency_seconds: float
    upload_bytes_per_second: float
    download_bytes_per_second: float
    memory_bytes_per_second: float
    flops: float

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            if key in ("name", "device"):
                fits, what = isinstance(value, str) and value != "", "text"
            elif key == "measured":
                fits, what = isinstance(value, bool), "true or false"
            else:
                least = 0 if key.endswith("_seconds") else _LEAST_RATE
                is_number = isinstance(value, int | float) and not isinstance(value, bool)
                fits = is_number and least <= value <= _GREATEST
                what = f"a number from {least} to {_GREATEST}"
            if not fits:
                raise ProfileError(f"`{key}` must be {what}, not {shown(value)}.")


#: Round figures for mid-range hardware, in the order of the fields.
_TYPICAL = {
    "cuda": ("a typical CUDA device", 10e-6, 20e-6, 10e9, 8e9, 500e9, 10e12),
    "xpu": ("a typical XPU device", 20e-6, 40e-6, 8e9, 6e9, 400e9, 8e12),
    "mps": ("a typical MPS device", 30e-6, 200e-6, 15e9, 15e9, 150e9, 3e12),
    "cpu": ("a typical CPU", 3e-6, 3e-6, 8e9, 8e9, 20e9, 100e9),
}


def typical(device: str) -> Profile:
    """Assumptions, for a device that is not here. One of another kind is taken to be like CUDA."""
    other = ("a typical accelerator", *_TYPICAL["cuda"][1:])
    name, *figures = _TYPICAL.get(device.partition(":")[0].lower(), other)
    return Profile(name, device, False, *figures)


def _parsed(data: bytes) -> Profile:
    if len(data) > _MAX_FILE_BYTES:
        raise ProfileError("It is too large to be one.")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ProfileError(f"It is not JSON ({error}).") from None
    if not isinstance(document, dict):
        raise ProfileError("It is not a JSON object.")
    version = document.pop("version", None)
    if type(version) is not int or version < 1:
        raise ProfileError(f'It needs `"version": {VERSION}`.')
    if version > VERSION:
        raise ProfileError(
            f"`version` is {version}, and this codedag-lint reads up to {VERSION}. Upgrade it."
        )
    keys = [field.name for field in fields(Profile)]
    if missing := [key for key in keys if key not in document]:
        raise ProfileError(f"It has no `{missing[0]}`.")
    if unknown := [key for key in document if key not in keys]:
        raise ProfileError(f"It has an unknown key, {shown(unknown[0])}.")
    return Profile(**document)


def read_profile(path: str | os.PathLike[str]) -> Profile:
    """Raises ProfileError."""
    try:
        with open(path, "rb") as file:
            return _parsed(file.read(_MAX_FILE_BYTES + 1))
    except OSError as error:
        raise ProfileError(f"Cannot read the device profile `{path}`: {error.strerror}.") from error
    except ProfileError as error:
        raise ProfileError(f"Cannot use `{path}` as a device profile. {error}") from None


def write_profile(profile: Profile, path: str | os.PathLike[str]) -> None:
    """Replaces an earlier profile, but no other file. Raises ProfileError."""
    target = Path(path)
    try:
        if target.is_file() and target.stat().st_size:
            read_profile(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        document = json.dumps({"version": VERSION, **asdict(profile)}, indent=2)
        target.write_text(f"{document}\n", encoding="utf-8")
    except ProfileError:
        raise ProfileError(
            f"`{path}` exists and is not a device profile of this version, so it was left alone."
        ) from None
    except OSError as error:
        raise ProfileError(f"Cannot write `{error.filename or path}`: {error.strerror}.") from error
