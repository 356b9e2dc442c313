"""Turns a file, or its bytes, into a SourceFile."""

import codecs
import os
import stat
from pathlib import Path

from codedag_lint.analysis.encoding import Codec, declared_encoding, unicode_codec
from codedag_lint.analysis.parsing import parse
from codedag_lint.analysis.source import SourceError, SourceFile, SourceText

#: Parsing dense code takes up to 600 times its size in memory. Torch's largest file has 1.3 MB.
MAX_CODE_BYTES = 2_000_000
#: Most of a notebook is its outputs, which are not parsed as code.
MAX_NOTEBOOK_BYTES = 200_000_000


def _unreadable(message: str) -> SourceError:
    return SourceError("unreadable-file", message)


def _is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def size_limit(path: Path) -> int:
    return MAX_NOTEBOOK_BYTES if _is_notebook(path) else MAX_CODE_BYTES


def _check_size(size: int, limit: int, what: str = "The file") -> None:
    if size > limit:
        raise _unreadable(f"{what} is larger than the limit of {limit // 10**6} MB")


def _python_codec(data: bytes) -> Codec:
    codec = unicode_codec(data)
    if codec.name != "utf-8":
        raise _unreadable(
            f"The file is {codec.name[:6].upper()}, which Python cannot run: save it as UTF-8"
        )
    declared = declared_encoding(data)
    if declared is None:
        return codec
    try:
        name = codecs.lookup(declared).name
    except LookupError:
        raise _unreadable(f"The file declares the unknown encoding `{declared}`") from None
    if codec.bom and name != "utf-8":
        raise _unreadable(f"The file starts with a UTF-8 BOM but declares `{declared}`")
    return Codec(name, codec.bom)


def _decode(path: Path, data: bytes, codec: Codec) -> str:
    try:
        return codec.decode(data)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(errors="replace")
        row = SourceText(path, before).position_at(len(before)).row
        raise _unreadable(
            f"Line {row} is not valid {codec.name.upper()} (byte "
            f"0x{error.object[error.start]:02x}): save the file as UTF-8"
        ) from error
    except (LookupError, ValueError) as error:
        raise _unreadable(f"The file cannot be decoded as `{codec.name}`") from error


def decode_source(path: Path, data: bytes) -> SourceText:
    """The text alone, which need not parse. Raises SourceError."""
    _check_size(len(data), size_limit(path))
    if not _is_notebook(path):
        codec = _python_codec(data)
        return SourceText(path, _decode(path, data, codec), codec)

    from codedag_lint.analysis.notebook import Notebook

    codec = unicode_codec(data)
    notebook = Notebook.from_json(_decode(path, data, codec))
    _check_size(len(notebook.text), MAX_CODE_BYTES, "The notebook's code")
    return SourceText(path, notebook.text, codec, notebook)


def read_bytes(path: Path) -> bytes:
    """Raises SourceError."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            os.listdir(path)  # For the true cause, if the folder is closed to us.
        if not stat.S_ISREG(status.st_mode):
            # Opening a pipe could wait for ever.
            raise _unreadable("Not a regular file")
        _check_size(status.st_size, size_limit(path))
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise _unreadable(error.strerror or str(error)) from error


def parse_source(path: Path, data: bytes) -> SourceFile:
    """Raises SourceError."""
    return parse(decode_source(path, data))


def read_source(path: Path) -> SourceFile:
    """Raises SourceError."""
    return parse_source(path, read_bytes(path))
