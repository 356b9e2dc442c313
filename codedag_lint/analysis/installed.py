"""Finds the user's torch on disk, without importing it."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def library_folders() -> Iterator[Path]:
    """Those of this Python, then those of the active environment, for a linter installed apart."""
    yield from map(Path, sys.path)
    for prefix in (os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"), ".venv"):
        if prefix:
            yield from sorted(Path(prefix).glob("lib/python*/site-packages"))
            yield Path(prefix, "Lib", "site-packages")


@cache
def installed_torch() -> tuple[int, int] | None:
    """Read from `torch/version.py`: importing torch takes seconds, and `metadata` tens of ms."""
    for folder in library_folders():
        try:
            text = (folder / "torch" / "version.py").read_bytes()
        except OSError:
            continue
        if match := re.search(rb"^__version__\s*=\s*['\"](\d+)\.(\d+)", text, re.MULTILINE):
            return int(match[1]), int(match[2])
    return None
