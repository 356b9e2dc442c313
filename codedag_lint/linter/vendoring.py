"""The copy of `codedag_lint.ops` that `--vendor-ops` keeps in a user's tree."""

import ast
import keyword
import os
import re
from collections.abc import Iterator
from pathlib import Path

from codedag_lint.analysis.layout import LIBRARIES
from codedag_lint.analysis.source import SourceFile
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.writing import TEMPORARY_PREFIX, write_atomically

ORIGINAL = Path(__file__).resolve().parent.parent / "ops"

_SUBFOLDER = "codedag_ops"
_MARKER = re.compile(rb"^__codedag_ops__ = True\s*$", re.MULTILINE)


def is_copy(directory: Path) -> bool:
    init = directory / "__init__.py"
    try:
        return init.is_file() and _MARKER.search(init.read_bytes()) is not None
    except OSError:
        return False


def _is_free(directory: Path) -> bool:
    try:
        names = set(os.listdir(directory)) - {"__pycache__"}
        return all(name.startswith(TEMPORARY_PREFIX) for name in names) or is_copy(directory)
    except FileNotFoundError:
        # A new package would hide a module of the same name.
        return not os.path.lexists(f"{directory}.py")
    except OSError as error:
        raise UsageError(f"Cannot keep a copy of ops in {directory}: {error.strerror}.") from error


def _importable(copy: Path) -> Path:
    if not copy.name.isidentifier() or keyword.iskeyword(copy.name):
        fault = "cannot be imported"
    elif copy.name in LIBRARIES and not (copy.parent / "__init__.py").is_file():
        fault = "would hide the library of that name"
    else:
        return copy
    raise UsageError(f"A copy of ops called `{copy.name}` {fault}. Try `{_SUBFOLDER}`.")


def copy_location(folder: Path) -> Path:
    """The folder itself, unless it holds the user's own files. Raises UsageError."""
    for candidate in (folder, folder / _SUBFOLDER):
        if _is_free(candidate):
            return _importable(candidate)
        if not candidate.exists():
            raise UsageError(f"A copy of ops in {candidate} would hide {candidate}.py.")
    raise UsageError(
        f"Cannot keep a copy of ops in {folder / _SUBFOLDER}: it holds other files. "
        "Name another folder."
    )


def outdated(copy: Path) -> Iterator[tuple[Path, bytes]]:
    """`__init__.py` is first: it marks a copy, so a run that was killed is finished by the next."""
    init = ORIGINAL / "__init__.py"
    for original in sorted(ORIGINAL.rglob("*.py"), key=lambda path: (path != init, path)):
        target = copy / original.relative_to(ORIGINAL)
        wanted = original.read_bytes()
        try:
            # Git may have changed the line ends.
            current = target.read_bytes().splitlines() == wanted.splitlines()
        except OSError:
            current = False
        if not current:
            yield target, wanted


def is_stale(copy: Path) -> bool:
    return is_copy(copy) and any(outdated(copy))


def write_copy(copy: Path) -> None:
    """Raises UsageError."""
    try:
        for target, data in outdated(copy):
            if not target.parent.resolve().is_relative_to(copy.resolve()):
                raise UsageError(f"Cannot write the copy of ops: {target.parent} is a link.")
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, data)
    except OSError as error:
        raise UsageError(f"Cannot write the copy of ops in {copy}: {error.strerror}.") from error


def imports_package(source: SourceFile, package: Path) -> bool:
    """Whether the file imports the package in this folder, which need not exist yet."""
    if package.name not in source.text:
        return False
    for node in ast.walk(source.tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        start: tuple[str, ...] = ()
        if isinstance(node, ast.ImportFrom):
            start = source.path.parts[: -node.level] if node.level else ()
            start += tuple(node.module.split(".")) if node.module else ()
        for alias in node.names:
            parts = (*start, *alias.name.split("."))
            if any(parts[:count] == package.parts[-count:] for count in range(1, len(parts) + 1)):
                return True
    return False
