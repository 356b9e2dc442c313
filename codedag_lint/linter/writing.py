"""Writes that leave either the old file or the new one, whatever happens."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from codedag_lint.analysis.reading import decode_source, read_bytes
from codedag_lint.analysis.source import SourceError, SourceText

TEMPORARY_PREFIX = ".codedag-"


class WriteError(Exception):
    """The file is as it was. The message says why, as a clause."""


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Replaces the entry `path` itself, keeping a file's mode and owner. Raises OSError."""
    temporary = path.with_name(f"{TEMPORARY_PREFIX}{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                _copy_attributes(os.stat(path), temporary)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def _copy_attributes(old: os.stat_result, path: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # Only root may give a file away.
            os.chown(path, old.st_uid, old.st_gid)
    os.chmod(path, stat.S_IMODE(old.st_mode))


def encoded(source: SourceText) -> bytes:
    """Raises WriteError."""
    try:
        return source.to_bytes()
    except UnicodeError as error:
        raise WriteError(f"the new text cannot be saved as {source.codec.name}") from error


def replace_source(old: SourceText, new: SourceText) -> None:
    """Puts `new` where `old` was read from, through any link. Raises WriteError."""
    target = Path(os.path.realpath(old.path))
    try:
        # Replacing a file needs only the folder's permission, so the file's own is asked for.
        if target.exists() and not os.access(target, os.W_OK):
            raise WriteError("the file is read-only")
        present = read_bytes(old.path)
        if present != encoded(old):
            now = decode_source(old.path, present)
            if now.stored_text() == old.stored_text() and now.codec == old.codec:
                raise WriteError(f"saving it as {old.codec.name} would alter other bytes")
            raise WriteError("the file changed after it was read")
        write_atomically(target, encoded(new))
    except SourceError as error:
        raise WriteError("the file changed after it was read") from error
    except OSError as error:
        raise WriteError(f"the file cannot be written ({error.strerror})") from error
