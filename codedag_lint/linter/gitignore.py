"""The files that git is told to ignore."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from codedag_lint.analysis.encoding import unicode_codec

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class IgnoreFile(NamedTuple):
    #: The folder that its patterns start from, with `/` at the end.
    base: str
    spec: "GitIgnoreSpec"


#: The outermost is first.
Ignores = tuple[IgnoreFile, ...]


def _read(path: Path, directory: Path) -> Ignores:
    if not os.path.isfile(path):
        return ()
    try:
        data = path.read_bytes()
    except OSError:
        return ()
    from pathspec import GitIgnoreSpec

    name, bom = unicode_codec(data)
    lines = data[len(bom) :].decode(name, errors="replace").splitlines()

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except Exception:  # Its type differs between pathspec's versions and regex engines.
            return False
        return True

    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except Exception:  # Git passes over a pattern that it cannot read.
        spec = GitIgnoreSpec.from_lines(filter(is_valid, lines))
    return (IgnoreFile(directory.as_posix().rstrip("/") + "/", spec),)


def _is_repository(directory: Path) -> bool:
    return os.path.exists(directory / ".git")


def entering(directory: Path, outer: Ignores) -> Ignores:
    """What holds inside a folder. A repository within another starts afresh."""
    if _is_repository(directory):
        outer = _read(directory / ".git" / "info" / "exclude", directory)
    return outer + _read(directory / ".gitignore", directory)


def above(directory: Path) -> Ignores:
    """What the rest of its repository says of a folder that the user named."""
    ignores: Ignores = ()
    folders = [directory, *directory.parents]
    top = next((index for index, folder in enumerate(folders) if _is_repository(folder)), 0)
    for folder in reversed(folders[1 : top + 1]):
        ignores = entering(folder, ignores)
    # Whoever names an ignored folder wants what is in it.
    return () if is_ignored(directory, True, ignores) else ignores


def is_ignored(path: Path, is_directory: bool, ignores: Ignores) -> bool:
    for base, spec in reversed(ignores):
        relative = path.as_posix().removeprefix(base) + ("/" if is_directory else "")
        verdict = spec.check_file(relative).include
        if verdict is not None:
            return verdict
    return False
