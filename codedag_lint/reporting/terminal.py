"""Colour, and text that is safe to show in a terminal."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple, TextIO

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
#: Runners obey `##[error]`, `##vso[...]` and `##teamcity[...]` anywhere in a line of the log.
_COMMAND = re.compile(r"(##(?:vso|teamcity)?)\[", re.IGNORECASE)


class Style(NamedTuple):
    coloured: bool = False

    @classmethod
    def of(cls, stream: TextIO) -> "Style":
        if os.environ.get("NO_COLOR"):
            return cls(False)
        if os.environ.get("FORCE_COLOR", "") not in ("", "0"):
            return cls(True)
        # The old Windows console shows the codes as text. Its successors set one of these.
        understood = os.name != "nt" or "WT_SESSION" in os.environ or "TERM" in os.environ
        return cls(stream.isatty() and understood and os.environ.get("TERM") != "dumb")

    def paint(self, text: str, *looks: str) -> str:
        if not (self.coloured and text and looks):
            return text
        return f"\x1b[{';'.join(_CODES[look] for look in looks)}m{text}\x1b[0m"


def printable(text: str) -> str:
    """One line, with control characters, direction overrides and commands to CI spelled out."""
    if "##" in text:
        text = _COMMAND.sub(r"\1\\x5b", text)
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )


def width(text: str) -> int:
    """The columns that printable text fills."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
    )


def padded(rows: Iterable[Iterable[str]], right: Collection[int] = ()) -> list[tuple[str, ...]]:
    """Printable cells, each as wide as its column. The columns in `right` align right."""
    columns = []
    for index, column in enumerate(zip(*rows, strict=True)):
        cells = list(map(printable, column))
        most = max(map(width, cells))
        gaps = ((cell, " " * (most - width(cell))) for cell in cells)
        columns.append([gap + cell if index in right else cell + gap for cell, gap in gaps])
    return list(zip(*columns, strict=True))


def aligned(rows: Iterable[Iterable[str]], right: Collection[int] = ()) -> list[str]:
    """The lines of a table."""
    return ["  ".join(row).rstrip() for row in padded(rows, right)]


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith(("x", "ch")) else "s"
    return f"{count} {noun}{'' if count == 1 else plural}"
