"""Writes trace.json, and reads it back."""

import json
import math
import os
from dataclasses import MISSING, asdict, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from codedag_lint.catalog.errors import shown
from codedag_lint.tracing.trace import Trace

VERSION = 1

_WORDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


class TraceError(ValueError):
    """A file is not a trace that this release can read."""


def write_trace(trace: Trace, path: str | Path) -> None:
    """A file that is there stays whole until the new one is. Raises OSError."""
    text = json.dumps({"version": VERSION, **asdict(trace)}, indent=1)
    draft = Path(f"{path}.{os.getpid()}.tmp")
    try:
        draft.write_text(f"{text}\n", encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_trace(path: str | Path) -> Trace:
    """Raises TraceError."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise TraceError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise TraceError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(document, dict) or not {"version", "command"} <= document.keys():
        raise TraceError(f"{path} is not a trace: `--runtime` writes one as trace.json.")
    try:
        version = _read(document["version"], int, "version")
        if version > VERSION:
            raise TraceError(
                f"it has version {version}, and this release reads version {VERSION}. "
                "Upgrade codedag-lint"
            )
        _expect(version == VERSION, "version", str(VERSION), version)
        trace: Trace = _read(document, Trace, "")
        _check_links(trace)
    except TraceError as error:
        raise TraceError(f"{path}: {error}.") from None
    return trace


def _expect(holds: object, key: str, what: str, value: object) -> None:
    if not holds:
        raise TraceError(f"`{key}` must be {what}, not {shown(value)}")


def _read(value: Any, kind: Any, key: str) -> Any:
    """The value as the records' annotations describe it."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None and NoneType in parts else _read(value, parts[0], key)
    if origin is Literal:
        _expect(value in parts, key, f"one of {', '.join(parts)}", value)
    elif origin in (list, tuple):
        _expect(isinstance(value, list), key, "a list", value)
        return origin(_read(each, parts[0], f"{key}[{index}]") for index, each in enumerate(value))
    elif origin is dict or is_dataclass(kind):
        _expect(isinstance(value, dict), key, "an object", value)
        return value if origin else _record(value, kind, f"{key}." if key else "")
    else:
        _expect(
            type(value) is kind or (kind, type(value)) == (float, int), key, _WORDS[kind], value
        )
        if key.endswith(("filename", "folder")):
            _expect(_is_path(value), key, "a path", value)
        if kind in (int, float) and not (key.endswith("exit_code") or "first_batches" in key):
            _expect(0 <= value < math.ldexp(1, 100), key, "finite and not negative", value)
    return value


def _is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeError:
        return False


def _record(table: dict[str, Any], kind: Any, prefix: str) -> Any:
    """Keys that it does not know are a later release's additions, and are left out."""
    values = {}
    for field in fields(kind):
        if field.name in table:
            values[field.name] = _read(table[field.name], field.type, prefix + field.name)
        elif field.default is MISSING and field.default_factory is MISSING:
            raise TraceError(f"`{prefix}{field.name}` is missing")
    return kind(**values)


def _check_links(trace: Trace) -> None:
    stages = {stage.id: stage for stage in trace.stages}
    for index, stage in enumerate(trace.stages):
        key = f"stages[{index}]"
        _expect(stages[stage.id] is stage, f"{key}.id", "unique", stage.id)
        parent, seen = stage.parent, {stage.id}
        while parent is not None:
            _expect(parent in stages, f"{key}.parent", "the id of a stage", parent)
            _expect(parent not in seen, f"{key}.parent", "a stage outside it", stage.parent)
            seen.add(parent)
            parent = stages[parent].parent
    for index, flow in enumerate(trace.flows):
        for name in ("producer", "consumer"):
            end = getattr(flow, name)
            _expect(end in stages, f"flows[{index}].{name}", "the id of a stage", end)
        is_output = flow.output < max(len(stages[flow.producer].outputs), 1)
        _expect(is_output, f"flows[{index}].output", "one of its producer's outputs", flow.output)
    for index, loader in enumerate(trace.loaders):
        _expect(
            loader.stage in stages, f"loaders[{index}].stage", "the id of a stage", loader.stage
        )
