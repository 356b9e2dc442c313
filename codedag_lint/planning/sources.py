"""The files that a trace points into, as they are now, and what their config allows."""

import os
import tokenize
from pathlib import Path
from typing import NamedTuple, Protocol

from codedag_lint.analysis.project import Module
from codedag_lint.catalog.plan import source_hash
from codedag_lint.tracing.trace import Stage, Trace


class StaleTrace(Exception):
    """The source is no longer what was traced. The message names the file."""


class Wishes(NamedTuple):
    """What the flags and the config say of one file."""

    unsafe: bool = False
    vendored_ops: Path | None = None


class Workspace(Protocol):
    """What the linter lends to the planner."""

    def module(self, path: Path) -> Module | None:
        """None for a file that cannot be analysed."""

    def wishes(self, path: Path) -> Wishes: ...

    def is_silenced(self, path: Path, rule: str, row: int, /) -> bool:
        """Whether a `noqa` covers the rule, which is given by name."""

    def is_enabled(self, path: Path, rule: str, /) -> bool:
        """Whether `--fix` would apply the rule to this file."""


def file_of(filename: str, trace: Trace) -> Path:
    """A trace from another folder is about this folder's copy of a file, if it has one."""
    path, here = Path(os.path.realpath(filename)), Path.cwd()
    then = Path(os.path.realpath(trace.folder))
    if path.is_relative_to(then) and not (path.is_relative_to(here) and path.is_file()):
        copy = Path(os.path.realpath(path.relative_to(then)))
        if copy.is_file():
            return copy
    return path


def lines_of(path: Path) -> list[str]:
    """As a plan's hashes take them. Raises StaleTrace."""
    try:
        with tokenize.open(path) as file:
            return file.readlines()
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise StaleTrace(f"Cannot read {path}, which the trace is about: {cause}.") from None


def source_files(trace: Trace) -> list[Path]:
    """Those with traced work, and the script, which may only set that up. Raises StaleTrace."""
    script = file_of(os.path.join(trace.folder, *trace.command[:1]), trace)
    return sorted({*traced_files(trace), *([script] if script.is_file() else [])})


def traced_files(trace: Trace) -> dict[Path, list[Stage]]:
    """The stages of each real file. Raises StaleTrace."""
    by_name: dict[str, list[Stage]] = {}
    for stage in trace.stages:
        if stage.hash and not stage.filename.endswith(">"):
            by_name.setdefault(stage.filename, []).append(stage)
    files: dict[Path, list[Stage]] = {}
    for filename, stages in by_name.items():
        path = file_of(filename, trace)
        lines = lines_of(path)
        # A call's row says more than that of the function around it.
        for stage in sorted(stages, key=lambda each: (each.kind == "function", each.row)):
            if source_hash(lines[stage.row - 1 : stage.end_row]) != stage.hash:
                raise StaleTrace(
                    f"{path} has changed since it was traced: line {stage.row} no longer holds "
                    f"that `{stage.name}`. Trace the script again."
                )
        files.setdefault(path, []).extend(stages)
    return files
