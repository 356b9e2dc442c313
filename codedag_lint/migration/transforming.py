"""Applies a plan's transforms to files as they are imported, here and in spawned processes."""

import os
import runpy
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from multiprocessing import spawn
from pathlib import Path
from types import CodeType
from typing import Any

from codedag_lint.catalog.errors import PlanError
from codedag_lint.catalog.transforms import Transform, located_source, text_hash
from codedag_lint.migration.spawning import Unpickled, send_ahead
from codedag_lint.migration.splicing import compile_edited

#: Those in force, with real paths. Of two for one file, the later wins.
_active: list[Transform] = []
_is_hooked = False


def checked(transforms: Sequence[Transform], folders: Sequence[Path]) -> tuple[Transform, ...]:
    """With their files' real paths. Raises PlanError."""
    found: dict[str, Transform] = {}
    for transform in transforms:
        real, text = located_source(transform, folders)
        if found.setdefault(real.filename, real) is not real:
            raise PlanError(f"{transform.filename} has more than one transform.")
        try:
            with warnings.catch_warnings(action="ignore"):
                compile_edited(text, real.edits, real.filename)
        except (SyntaxError, ValueError, RecursionError) as error:
            raise PlanError(f"Cannot apply {transform.title}: {error}.") from None
    return tuple(found.values())


def too_late(transforms: Sequence[Transform]) -> list[Transform]:
    """Those whose files have been imported already."""
    modules = list(sys.modules.values()) if transforms else []
    names = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
    loaded = {os.path.realpath(name) for name in names if isinstance(name, str)}
    return [each for each in transforms if each.filename in loaded]


def start(transforms: Sequence[Transform]) -> None:
    """Takes what `checked` has returned."""
    if transforms and not _is_hooked:
        _hook()
    _active.extend(transforms)


def stop(transforms: Sequence[Transform]) -> None:
    """Modules that were imported meanwhile stay as they are."""
    for transform in transforms:
        _active.remove(transform)


def _transform_of(path: str) -> Transform | None:
    real = _active and os.path.realpath(path)
    return next((each for each in reversed(_active) if each.filename == real), None)


def compiled(source: bytes, path: str) -> CodeType:
    """A file's code, with its transform if it has one."""
    if transform := _transform_of(path):
        text = decode_source(source)
        if text_hash(text) == transform.hash:
            return compile_edited(text, transform.edits, path)
        message = f"codedag: {path} has changed, so it runs without the plan's `{transform.name}`."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return compile(source, path, "exec", dont_inherit=True)


def _hook() -> None:
    """The hooks stay, and pass calls on while nothing is active: others may have wrapped them."""
    global _is_hooked
    _is_hooked = True
    get_code = SourceFileLoader.get_code

    def code_of(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        # This code must neither come from `__pycache__` nor go there.
        if _transform_of(loader.path):
            return compiled(loader.get_data(loader.path), loader.path)
        return get_code(loader, fullname)

    def code_of_script(source: bytes, path: str, *others: Any, **options: Any) -> Any:
        if _transform_of(path):
            return compiled(source, path)
        return compile(source, path, *others, **options)

    SourceFileLoader.get_code = code_of  # type: ignore[method-assign,assignment]
    send_ahead(spawn, __name__, lambda: Unpickled(start, list(_active)) if _active else None)
    # `run_path`, with which a spawned process imports the script, uses no loader.
    vars(runpy)["compile"] = code_of_script
