"""Reads the small files that users write: config, baselines and lists."""

import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

from codedag_lint.analysis.encoding import unicode_codec
from codedag_lint.linter.errors import UsageError

MAX_BYTES = 50_000_000


def as_file_name(text: str) -> str:
    """A path from a user's file, as Python spells paths here. In the C locale, that differs."""
    if not text.isascii() and sys.getfilesystemencoding() in ("ascii", "utf-8"):
        with suppress(UnicodeError):
            return os.fsdecode(text.encode(errors="surrogateescape"))
    return text


def read_user_bytes(path: Path | str, *, stdin: bool = False) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if stdin else open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise UsageError(f"Cannot read {path}: it is larger than {MAX_BYTES // 10**6} MB.")
    return data


def read_user_text(path: Path | str) -> str:
    """UTF-8, UTF-16 or UTF-32 text, without its BOM and with `\\n` line ends."""
    data = read_user_bytes(path)
    codec = unicode_codec(data)
    try:
        text = codec.decode(data)
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"Cannot read {path}: line {row} is not valid {codec.name.upper()}. "
            "Save the file as UTF-8."
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")
