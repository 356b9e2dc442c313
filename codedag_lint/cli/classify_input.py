"""Tells the API names among the arguments of `--classify` from the paths, and reads API lists."""

import os
import re
from difflib import get_close_matches

from codedag_lint.analysis.distributed.classifier import Classifier, expanded, nearest_api
from codedag_lint.analysis.encoding import unicode_codec
from codedag_lint.catalog.distributed import by_name, lookup
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.text import read_user_bytes

_LISTS = (".txt", ".csv", ".tsv", ".lst")
_FILES = (".py", ".pyi", ".ipynb", *_LISTS)
_MAX_NAME = 300
# What a spreadsheet, or a copy from a Python list or a web page, leaves around a name.
_WRAPPING = "\"'`,; \u200b\ufeff"
_COMMENT = re.compile("[#\N{FULLWIDTH NUMBER SIGN}]")


def _is_name(text: str) -> bool:
    parts = text.removesuffix("()").split(".")
    return len(text) <= _MAX_NAME and all(map(str.isidentifier, parts))


def _quoted(text: str) -> str:
    return f"`{text}`" if len(text) <= 80 else f"`{text[:77]}...`"


def _lines(path: str) -> list[str]:
    data = read_user_bytes(path, stdin=path == "-")
    codec = unicode_codec(data)
    # The names are ASCII, so the comments may be in any code page, such as Notepad's GBK.
    text = data.removeprefix(codec.bom).decode(codec.name, errors="replace")
    return re.split(r"\r\n|\r|\n", text.removesuffix("\x1a"))


def listed_apis(path: str) -> list[str]:
    """One name on each line. `#` starts a comment. The path `-` is stdin."""
    found = []
    for row, line in enumerate(_lines(path), 1):
        name = " ".join(_COMMENT.split(line, 1)[0].split()).strip(_WRAPPING)
        if name and not _is_name(name):
            raise UsageError(
                f"{path}:{row}: {_quoted(name)} is not an API name. "
                "Put one name on each line, and `#` before any other text."
            )
        found += [name] if name else []
    return found


def is_path(argument: str, classifier: Classifier) -> bool:
    """Raises UsageError for what can be neither a path nor an API."""
    name = expanded(argument)
    if lookup(name):
        return False
    if os.path.lexists(argument):
        if argument.lower().endswith(_LISTS) and os.path.isfile(argument):
            raise UsageError(f"{argument} is not Python. For a list of APIs, use --apis-file.")
        return True
    if not _is_name(argument) or argument.lower().endswith(_FILES):
        raise UsageError(f"{_quoted(argument)} is not a file, a folder or an API name.")
    like_an_api = "." in argument or nearest_api(name) or by_name(name).communicates
    if not like_an_api and not classifier.exists(classifier.full_name(argument)):
        folders = [entry.name for entry in os.scandir() if entry.is_dir()]
        for folder in get_close_matches(argument, folders, n=1, cutoff=0.65):
            raise UsageError(f"There is no folder or API `{argument}`. Did you mean `{folder}`?")
    return False
