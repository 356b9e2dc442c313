"""A forgiving tokenizer for every version of Python.

`tokenize` knows only the f-strings of the running version, and stops at the first error.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis.source import Span

_TOKEN = re.compile(
    r"""
      (?P<comment>\#[^\r\n]*)
    | (?P<string>(?P<prefix>(?i:[bft]r|r[bft]|[bfrtu])?)(?P<quote>'''|\"\"\"|'|"))
    | (?P<word>\w+)
    | (?P<continuation>\\(?:\r\n|\r|\n))
    | (?P<newline>\r\n|\r|\n)
    | (?P<open>[(\[{])
    | (?P<close>[)\]}])
    | (?P<operator>[=!<>]=|\S)
    """,
    re.VERBOSE,
)
_IN_STRING = re.compile(r"""\\N\{[\w -]*\}|\\\r\n|\\[^{}]|[{}'"\r\n]""")


class Token(NamedTuple):
    #: A group of `_TOKEN`. A line end between brackets is a `break`, not a `newline`.
    kind: str
    text: str
    start: int
    end: int
    #: The number of brackets around it. A bracket is not within itself.
    depth: int
    #: The expressions of an f-string or a t-string.
    fields: tuple[Span, ...] = ()


def _expression_end(text: str, start: int) -> int:
    for token in tokens(text, start, depth=1):
        if token.depth == 0 or (token.depth == 1 and token.text in ("!", ":", "=")):
            return token.start
    return len(text)


def _string_end(text: str, opening: re.Match[str]) -> tuple[int, list[Span]]:
    """A string that is never closed ends with its line, or with the text."""
    prefix, quote = opening["prefix"].lower(), opening["quote"]
    formatted = "f" in prefix or "t" in prefix
    fields: list[Span] = []
    open_fields, at = 0, opening.end()
    while match := _IN_STRING.search(text, at):
        found, at = match.group(), match.end()
        if text.startswith(quote, match.start()):
            return match.start() + len(quote), fields
        if found in "\r\n" and len(quote) == 1 and not open_fields:
            return match.start(), fields
        if not formatted:
            continue
        if found.startswith("\\N") and "r" in prefix:
            at = match.start() + 2
        elif found == "{" and not open_fields and text.startswith("{", at):
            at += 1
        elif found == "{":
            fields.append((at, _expression_end(text, at)))
            open_fields, at = open_fields + 1, fields[-1][1]
        elif found == "}" and open_fields:
            open_fields -= 1
    return len(text), fields


def tokens(text: str, at: int = 0, depth: int = 0) -> Iterator[Token]:
    """The tokens from an offset on, without the spaces between them."""
    while match := _TOKEN.search(text, at):
        kind, start, at = match.lastgroup or "", match.start(), match.end()
        fields: list[Span] = []
        if kind == "string":
            at, fields = _string_end(text, match)
        elif kind == "close":
            depth = max(depth - 1, 0)
        elif kind == "newline" and depth:
            kind = "break"
        yield Token(kind, text[start:at], start, at, depth, tuple(fields))
        depth += kind == "open"


def blank(text: str) -> str:
    """Spaces of the same length, with the line ends kept."""
    return re.sub(r"[^\r\n]", " ", text)
