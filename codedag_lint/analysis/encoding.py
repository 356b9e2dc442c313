"""How a file's bytes spell its text."""

import codecs
import re
from typing import NamedTuple

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
# PEP 263: on the first line, or on the second after a blank line or a comment.
_DECLARATION = re.compile(
    rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n|\r|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)"
)


class Codec(NamedTuple):
    name: str = "utf-8"
    bom: bytes = b""

    def decode(self, data: bytes) -> str:
        return data[len(self.bom) :].decode(self.name)

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.name)


UTF8 = Codec()


def unicode_codec(data: bytes) -> Codec:
    """By the byte order mark, or else by the zero bytes that UTF-16 gives to ASCII text."""
    for mark, name in _MARKS:
        if data.startswith(mark):
            return Codec(name, mark)
    match [byte == 0 for byte in data[:4]]:
        case [False, True, False, True]:
            return Codec("utf-16-le")
        case [True, False, True, False]:
            return Codec("utf-16-be")
    return UTF8


def declared_encoding(data: bytes) -> str | None:
    """The name in a `# coding:` comment, less the suffix that Emacs adds for line ends."""
    match = _DECLARATION.match(data.removeprefix(codecs.BOM_UTF8))
    return re.sub(r"-(unix|dos|mac|sig)$", "", match[1].decode().lower()) if match else None
