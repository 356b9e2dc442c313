"""Commands for a user to paste into this machine's shell."""

import re
import shlex
import sys
from collections.abc import Iterable

_PLAIN_ON_WINDOWS = re.compile(r"[\w+=:./\\-]+")


def _for_windows(word: str) -> str:
    """cmd.exe knows only double quotes. Before one, a backslash is an escape."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    return '"{}"'.format(re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""'))


def shell_command(words: Iterable[str]) -> str:
    return " ".join(map(_for_windows if sys.platform == "win32" else shlex.quote, words))
