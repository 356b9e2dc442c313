"""Which code is the user's, and the call path that leads to a frame of it."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

#: The file name of code that `eval` or `exec` runs.
GENERATED = "<string>"
#: Python 3.12 runs these without a frame, so no call path has them.
INLINED = {"<listcomp>", "<setcomp>", "<dictcomp>"}

_INSTALLED = {"site-packages", "dist-packages"}
#: Python's own modules, and the wrappers that NumPy 1.24 and `decorator` put around functions.
_LIBRARY_TEXTS = ("<frozen ", "<__array_function__ ", "<decorator-gen-")
#: A call path may name these or leave them out.
_OPTIONAL = ("<lambda>", "<genexpr>")

#: In a spawned process, the call path that started it. A forked one has those frames itself.
inherited: tuple[str, ...] = ()


def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), os.path.dirname(os.path.dirname(__file__))]
    return [Path(os.path.realpath(folder)) for folder in folders]


# Asking `sysconfig` imports a module, so it cannot wait for the hook on imports to need the answer.
_LIBRARY_FOLDERS = _library_folders()


@cache
def _is_ops_copy(folder: Path) -> bool:
    try:
        return b"\n__codedag_ops__" in (folder / "__init__.py").read_bytes()
    except OSError:
        return False


@cache
def _installed_in(folder: str) -> frozenset[str]:
    """The files that `pip install --target` has put there, which may be among the user's own."""
    names: set[str] = set()
    with suppress(OSError):
        for entry in os.listdir(folder):
            if entry.endswith(".dist-info"):
                with suppress(OSError):
                    record = Path(folder, entry, "RECORD").read_text("utf-8", "replace")
                    names.update(line.partition(",")[0] for line in record.splitlines())
    return frozenset(names)


def _is_installed(filename: str) -> bool:
    folders = (os.path.join(os.path.abspath(e), "") for e in sys.path if isinstance(e, str))
    return any(
        filename[len(folder) :].replace(os.sep, "/") in _installed_in(folder)
        for folder in folders
        if filename.startswith(folder)
    )


@cache
def is_user_file(filename: str) -> bool:
    if filename.startswith("<"):
        return not filename.startswith(_LIBRARY_TEXTS)
    # Compiled extensions give their frames the relative names of their Cython sources.
    if filename.endswith((".pyx", ".pxd", ".pxi")):
        return False
    if _INSTALLED.intersection(filename.replace("\\", "/").split("/")):
        return False
    path = Path(os.path.realpath(filename))
    return not (
        _INSTALLED.intersection(path.parts)
        or any(map(path.is_relative_to, _LIBRARY_FOLDERS))
        or _is_installed(os.path.abspath(filename))
        or any(map(_is_ops_copy, path.parents[:3]))
    )


def is_generated_by_user(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code.co_filename == GENERATED:
        frame = frame.f_back
    return frame is None or is_user_file(frame.f_code.co_filename)


def is_user_namespace(namespace: Mapping[Any, Any]) -> bool:
    """Whether a dictionary holds the globals of user code."""
    if "__builtins__" not in namespace:
        return False
    filename = namespace.get("__file__")
    return is_user_file(filename) if isinstance(filename, str) else not namespace.get("__spec__")


def call_path(frame: FrameType | None) -> Iterator[str]:
    """The qualified names of the user's functions on the stack, innermost first."""
    while frame is not None:
        code = frame.f_code
        if is_user_file(code.co_filename):
            if code.co_name not in INLINED:
                yield code.co_qualname
        elif code.co_name == "_main" and frame.f_globals is _spawn_globals():
            yield from inherited
            return
        frame = frame.f_back


def _spawn_globals() -> object:
    return getattr(sys.modules.get("multiprocessing.spawn"), "__dict__", None)


def is_on_path(frame: FrameType, callers: Sequence[str]) -> bool:
    """Whether the call path ends in `callers`. A name may leave out what it is nested in."""
    left = len(callers)
    # Most often the nearest frames are the named ones, and this is all that runs.
    nearest: FrameType | None = frame
    while nearest and nearest.f_code.co_qualname == callers[left - 1]:
        if not is_user_file(nearest.f_code.co_filename):
            break
        left -= 1
        if not left:
            return True
        nearest = nearest.f_back
    for name in call_path(nearest):
        wanted = callers[left - 1]
        if name == wanted or name.endswith(f".{wanted}"):
            left -= 1
            if not left:
                return True
        elif not name.endswith(_OPTIONAL):
            return False
    return False
