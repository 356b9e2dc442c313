"""The folder that `--out` names."""

import argparse
import os
from pathlib import Path

from codedag_lint.linter.errors import UsageError

DEFAULT_OUT = "codedag-out"


def out_folder(args: argparse.Namespace) -> Path:
    return Path(args.out or DEFAULT_OUT)


def require_writable(folder: Path) -> None:
    """Raises UsageError unless files can be written in it, once it is made."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    subject = "it" if nearest == folder else nearest
    if not nearest.is_dir():
        raise UsageError(f"--out cannot use {folder}: {subject} is a file.")
    if not os.access(nearest, os.W_OK):
        raise UsageError(f"--out cannot use {folder}: {subject} is read-only.")


def not_ours(path: Path, writer: str) -> UsageError:
    """For a user's file that has the name of a report."""
    return UsageError(f"{path} is not from `{writer}`. Move it, or name another --out.")
