"""Finds the files to lint."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from codedag_lint.linter import gitignore
from codedag_lint.linter.config import absolute
from codedag_lint.linter.settings import Resolver
from codedag_lint.linter.vendoring import is_copy

SUFFIXES = (".py", ".pyw", ".ipynb")


def is_left_out(path: Path, resolver: Resolver) -> bool:
    """Whether a path is passed over even though the user named it."""
    settings = resolver.for_file(path)
    if settings.force_exclude and settings.excludes_with_folders(path):
        return True
    return any(map(is_copy, path.parents))


def _walk(top: Path, resolver: Resolver) -> Iterator[Path]:
    respected = resolver.in_directory(top).respect_gitignore
    pending = [(top, gitignore.above(top) if respected else ())]
    while pending:
        directory, ignores = pending.pop()
        try:
            with os.scandir(directory) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError:
            yield directory  # Reading it fails too, and that is reported.
            continue
        if "__init__.py" in entries and is_copy(directory):
            continue
        settings = resolver.in_directory(directory)
        if not settings.respect_gitignore:
            ignores = ()
        elif ".gitignore" in entries or ".git" in entries:
            ignores = gitignore.entering(directory, ignores)
        for name, entry in entries.items():
            is_directory = entry.is_dir(follow_symlinks=False)
            if not is_directory and not name.lower().endswith(SUFFIXES):
                continue
            path = directory / name
            if settings.excludes(path) or gitignore.is_ignored(path, is_directory, ignores):
                continue
            if is_directory:
                pending.append((path, ignores))
            elif not (entry.is_symlink() and _leads_to_no_source(path)):
                yield path


def _leads_to_no_source(link: Path) -> bool:
    # Emacs marks a file that is being edited with a broken link called `.#name.py`.
    return os.path.isdir(link) or link.name.startswith(".#")


def _identity(path: Path) -> object:
    """Equal for two ways to one file. A hard link is a file apart: a fix replaces one name."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    if status.st_nlink == 1 and status.st_ino:
        return status.st_dev, status.st_ino
    return os.path.realpath(path)


def discover(paths: Iterable[str | Path], resolver: Resolver) -> list[Path]:
    """Absolute and sorted, each file once. A path that does not exist is kept, to be reported."""
    found: set[Path] = set()
    for path in map(absolute, paths):
        if not is_left_out(path, resolver):
            found.update(_walk(path, resolver) if os.path.isdir(path) else [path])
    files: dict[object, Path] = {}
    for path in sorted(found, key=str):
        identity = _identity(path)
        if identity not in files or os.path.islink(files[identity]):
            files[identity] = path
    return sorted(files.values(), key=str)
