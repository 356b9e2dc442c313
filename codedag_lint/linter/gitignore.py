"""The files that git is told to ignore.

As in git, a pattern is tried on one entry of a folder at a time, and says nothing of what lies
below that entry. The `pathspec` package matches whole paths, and so misreads `*` with `!*/`.
"""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from codedag_lint.analysis.encoding import unicode_codec
from codedag_lint.linter.text import as_file_name

_SPECIAL = re.compile(r"[*?\[]")


class _Pattern(NamedTuple):
    #: One for each name on the way from the folder of its file.
    globs: tuple[str, ...]
    #: Without a `/` before its end, it matches a name at any depth.
    anchored: bool
    only_folders: bool
    ignores: bool


class IgnoreFile(NamedTuple):
    #: The number of parts in the path of its folder.
    depth: int
    patterns: tuple[_Pattern, ...]


#: The outermost is first.
Ignores = tuple[IgnoreFile, ...]


def _as_fnmatch(match: re.Match[str]) -> str:
    escaped = match[1]
    if escaped is None:
        return "[!"
    return f"[{escaped}]" if escaped in "*?[" else escaped


def _pattern(line: str) -> _Pattern:
    stripped = line.rstrip(" ")
    line = stripped + " " if stripped.endswith("\\") and stripped != line else stripped
    body = line.removeprefix("!").removesuffix("/")
    globs = re.sub(r"\\(.)|\[\^", _as_fnmatch, body.removeprefix("/")).split("/")
    if len(globs) > 1 and globs[-1] == "**":
        globs.append("*")  # Everything inside a folder, but not the folder.
    return _Pattern(tuple(globs), "/" in body, line.endswith("/"), not line.startswith("!"))


def _name_matches(name: str, glob: str) -> bool:
    """Most globs are a name or `*.suffix`, and compiling them would slow the start."""
    if not _SPECIAL.search(glob, glob.startswith("*")):
        return name.endswith(glob[1:]) if glob.startswith("*") else name == glob
    return fnmatchcase(name, glob)


def _matches(pattern: _Pattern, names: tuple[str, ...]) -> bool:
    if not pattern.anchored:
        return _name_matches(names[-1], pattern.globs[0])
    reached = {0}
    for glob in pattern.globs:
        if glob == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(names) and _name_matches(names[i], glob)}
        if not reached:
            return False
    return len(names) in reached


def _read(path: Path, directory: Path) -> Ignores:
    if not os.path.isfile(path):
        return ()
    try:
        data = path.read_bytes()
    except OSError:
        return ()
    name, bom = unicode_codec(data)
    lines = as_file_name(data[len(bom) :].decode(name, errors="replace")).splitlines()
    patterns = tuple(_pattern(line) for line in lines if line and not line.startswith("#"))
    return (IgnoreFile(len(directory.parts), patterns),)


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
    for index in range(top, 0, -1):
        ignores = entering(folders[index], ignores)
        if is_ignored(folders[index - 1], True, ignores):
            return ()  # Whoever names an ignored folder wants what is in it.
    return ignores


def is_ignored(path: Path, is_directory: bool, ignores: Ignores) -> bool:
    """For an entry of a folder that is not itself ignored."""
    for depth, patterns in reversed(ignores):
        names = path.parts[depth:]
        for pattern in reversed(patterns):
            if (is_directory or not pattern.only_folders) and _matches(pattern, names):
                return pattern.ignores
    return False
