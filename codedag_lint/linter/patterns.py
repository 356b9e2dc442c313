"""The globs of `exclude` and `per-file-ignores`, which match as ruff's do."""

import os
import re
from collections.abc import Iterable
from fnmatch import translate
from pathlib import Path

from codedag_lint.linter.errors import UsageError

_MAX_SPELLINGS = 1000
_CHOICE = re.compile(r"\{([^{}]*)\}")


def _spellings(glob: str) -> list[str]:
    """Globs that `fnmatch` understands, for one that may have `{a,b}` or `**/`."""
    pending = [glob.replace("**/", "{,*/}")]
    done: list[str] = []
    while pending:
        if len(pending) + len(done) > _MAX_SPELLINGS:
            raise UsageError(f"The pattern `{glob}` has more than {_MAX_SPELLINGS} alternatives.")
        spelling = pending.pop()
        if choice := _CHOICE.search(spelling):
            before, after = spelling[: choice.start()], spelling[choice.end() :]
            pending += [before + option + after for option in choice[1].split(",")]
        else:
            done.append(spelling)
    return done


def _any_of(expressions: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(expressions) or "(?!)")


class Patterns:
    """A glob matches a path's last name, or its way from `root`. `*` also matches `/`."""

    def __init__(self, globs: Iterable[str], root: Path) -> None:
        self._names: set[str] = set()
        names, paths = [], []
        for glob in globs:
            for spelling in _spellings(glob.strip().replace("\\", "/").rstrip("/")):
                if re.fullmatch(r"[\w.-]+", spelling):
                    self._names.add(spelling)
                    continue
                if "/" not in spelling:
                    names.append(translate(spelling))
                literal_root = re.sub(r"([*?[])", r"[\1]", str(root))
                whole = os.path.normpath(os.path.join(literal_root, spelling))
                paths.append(translate(whole.replace(os.sep, "/")))
        self._name_globs = _any_of(names)
        self._path_globs = _any_of(paths)

    def match(self, path: Path) -> bool:
        return bool(
            path.name in self._names
            or self._name_globs.match(path.name)
            or self._path_globs.match(path.as_posix())
        )
