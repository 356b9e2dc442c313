"""Unified diffs."""

import os
import re
from collections.abc import Iterator
from difflib import diff_bytes, unified_diff

from codedag_lint.reporting.terminal import Style, printable

_LOOKS = {"+": ("green",), "-": ("red",), "@": ("cyan",)}


def _lines(data: bytes) -> list[bytes]:
    """As `patch` counts them: only a line feed ends one."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _label(name: str) -> bytes:
    """An odd name is quoted as git does, so that it stays on its line and still names the file."""
    data = os.fsencode(name)
    if printable(name) != name:
        return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], data)
    return data + b"\t" * (" " in name)  # Without it, `patch` ends the name at its first space.


def patch(name: str, old: bytes, new: bytes) -> Iterator[bytes]:
    """Lines for `git apply` or `patch -p1`, in the file's own encoding and with its line ends."""
    before, after = (_label(name if os.path.isabs(name) else f"{side}/{name}") for side in "ab")
    for line in diff_bytes(unified_diff, _lines(old), _lines(new), before, after):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def for_terminal(line: bytes, style: Style) -> str:
    text = line.decode(errors="backslashreplace").rstrip("\r\n").expandtabs()
    looks = ("bold",) if text.startswith(("--- ", "+++ ")) else _LOOKS.get(text[:1], ())
    return style.paint("\n".join(printable(part) for part in text.split("\n")), *looks)
