"""Checks a user's OpSpecs, and reads them from TOML. Nothing that they name is imported."""

import json
import keyword
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from codedag_lint.catalog import adapting
from codedag_lint.catalog.errors import PlanError, check_keys, check_version, expect, nearest, shown
from codedag_lint.catalog.operations import all_operations
from codedag_lint.catalog.opspec import OpSpec, StrategyType
from codedag_lint.catalog.toml import parse_toml

VERSION = 1
CONFIG_KEY = "op-specs"

_KEYS = (
    *("source", "strategy", "priority", "target_lib", "target_func", "parameters", "args_trans"),
    *("kwargs_trans", "arg_renames", "arg_value_maps", "injected_kwargs", "structural_ops"),
    *("output_rule", "fallback_condition", "notes"),
)
#: The built-in processors that each field may name.
_STEPS: dict[str, Collection[str]] = {
    "args_trans": adapting.INPUT_PROCESSORS,
    "kwargs_trans": adapting.INPUT_PROCESSORS,
    "arg_value_maps": adapting.VALUE_MAPPERS,
    "structural_ops": adapting.STRUCTURAL_OPS,
    "output_rule": adapting.OUTPUT_PROCESSORS,
}


def _is_name(text: object) -> bool:
    return isinstance(text, str) and text.isidentifier() and not keyword.iskeyword(text)


def _is_dotted(text: object) -> bool:
    return isinstance(text, str) and all(map(_is_name, text.split(".")))


def _is_table(value: object, is_key: Callable[[Any], bool]) -> bool:
    return isinstance(value, Mapping) and all(map(is_key, value))


def check_form(spec: OpSpec) -> None:
    """Raises PlanError."""
    try:
        _check_form(spec)
    except PlanError as error:
        raise PlanError(f"The OpSpec of `{spec.source}`: {error}") from None


def _check_form(spec: OpSpec) -> None:
    def field(key: str, what: str, holds: Callable[[Any], object]) -> None:
        expect(holds(getattr(spec, key)), key, what, getattr(spec, key))

    def is_function(name: object) -> bool:
        return isinstance(name, str) and "." in name and _is_dotted(name.removesuffix(".*"))

    field("source", "a name such as `cv2.resize`", is_function)
    field("strategy", "a StrategyType", lambda value: isinstance(value, StrategyType))
    field("priority", "0, 1, 2 or 3", lambda value: type(value) is int and 0 <= value <= 3)
    for key in ("target_lib", "target_func"):
        field(key, "a dotted name", lambda value: value == "" or _is_dotted(value))
    if spec.target_func and not spec.target_lib:
        raise PlanError("`target_func` needs `target_lib`.")
    field(
        "args_trans",
        "a table by position",
        lambda value: _is_table(value, lambda index: type(index) is int and index >= 0),
    )
    for key in ("kwargs_trans", "arg_renames", "arg_value_maps", "injected_kwargs"):
        field(key, "a table by parameter name", lambda value: _is_table(value, _is_name))
    for name, new in spec.arg_renames.items():
        expect(new == "" or _is_name(new), f"arg_renames.{name}", "a parameter name", new)
    field("structural_ops", "a list", lambda value: isinstance(value, list | tuple))
    field(
        "fallback_condition",
        "a function or its dotted name",
        lambda value: value is None or callable(value) or is_function(value),
    )
    field("notes", "a string", lambda value: isinstance(value, str))


def check_steps(spec: OpSpec, exists: Callable[[str, str], bool]) -> None:
    """`exists(field, name)` says whether there is such a processor. Raises PlanError."""
    for key, built_in in _STEPS.items():
        steps = spec.output_steps if key == "output_rule" else getattr(spec, key)
        for step in steps.values() if isinstance(steps, Mapping) else steps:
            if not callable(step) and not (isinstance(step, str) and exists(key, step)):
                hint = nearest(step, built_in) or f" The choices are {', '.join(built_in)}."
                raise PlanError(
                    f"The OpSpec of `{spec.source}`: `{key}` names {shown(step)}, "
                    f"which is unknown.{hint}"
                )


def is_built_in(spec: OpSpec) -> bool:
    """Whether it is a row of the tables, apart from what does not change how it runs."""
    row = all_operations().get(spec.source)
    if row is None:
        return False
    return replace(spec, priority=row.priority, notes=row.notes, fallback_condition=None) == row


def parameters_of(spec: OpSpec) -> tuple[str, ...]:
    """The source's positional parameters, from the spec or else from the tables."""
    return spec.parameters or all_operations().get(spec.source, spec).parameters


def _is_literal(value: object) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_literal, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float)


def _spec(row: Any, where: str) -> OpSpec:
    expect(isinstance(row, dict), where, "a table", row)
    check_keys(row, _KEYS, f"{where}.")
    if "source" not in row:
        raise PlanError(f"`{where}.source` is missing.")
    strategies = [each.value for each in StrategyType]
    strategy, names = row.get("strategy", "StandardOp"), row.get("parameters", [])
    expect(strategy in strategies, f"{where}.strategy", f"one of {', '.join(strategies)}", strategy)
    listed = isinstance(names, list) and all(map(_is_name, names))
    expect(listed, f"{where}.parameters", "a list of names", names)
    fields = row | {"strategy": StrategyType(strategy), "parameters": tuple(names)}
    if _is_table(row.get("args_trans"), lambda index: index.isdecimal() and len(index) < 4):
        fields["args_trans"] = {int(index): step for index, step in row["args_trans"].items()}
    spec = OpSpec(**fields)
    check_form(spec)
    check_steps(spec, lambda key, name: name in _STEPS[key])
    injected = spec.injected_kwargs
    expect(_is_literal(injected), f"{where}.injected_kwargs", "free of dates and times", injected)
    if spec.strategy in (StrategyType.STANDARD_OP, StrategyType.FACTORY_OP):
        for key in ("target_lib", "target_func"):
            if not row.get(key):
                raise PlanError(f"The OpSpec of `{spec.source}`: `{key}` is missing.")
    return spec


def _specs(document: dict[str, Any]) -> tuple[OpSpec, ...]:
    check_version(document, VERSION)
    check_keys(document, ("version", "op"))
    rows = document.get("op", [])
    expect(isinstance(rows, list), "op", "tables headed [[op]]", rows)
    specs: dict[str, OpSpec] = {}
    for index, row in enumerate(rows):
        spec = _spec(row, f"op[{index}]")
        if specs.setdefault(spec.source, spec) is not spec:
            raise PlanError(f"`{spec.source}` has two OpSpecs.")
    return tuple(specs.values())


def _text(path: Path, errors: str = "strict") -> str:
    data = path.read_bytes()
    # What tells UTF-16 from UTF-8 in JSON does so in any text that starts with ASCII or a BOM.
    return re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data), errors))


def _document(path: Path) -> dict[str, Any]:
    try:
        if path.exists() and not path.is_file():
            raise PlanError(f"Cannot read {path}: it is not a file.")
        return parse_toml(_text(path))
    except OSError as error:
        raise PlanError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise PlanError(f"{path} is not valid TOML: {error}.") from None


def read_specs(path: Path) -> tuple[OpSpec, ...]:
    """Raises PlanError."""
    document = _document(path)
    try:
        return _specs(document)
    except PlanError as error:
        raise PlanError(f"{path}: {error}") from None


def configured_specs(folder: Path) -> tuple[OpSpec, ...]:
    """Those that the nearest config names, for callers outside the command. Raises PlanError."""
    for path in (each / "pyproject.toml" for each in (folder, *folder.parents)):
        if os.path.isfile(path) and os.access(path, os.R_OK) and "codedag" in _text(path, "ignore"):
            tools = _document(path).get("tool")
            table = tools.get("codedag-lint") if isinstance(tools, dict) else None
            if isinstance(table, dict):
                name = table.get(CONFIG_KEY, "")
                expect(isinstance(name, str), CONFIG_KEY, "a file name", name)
                return read_specs(path.parent / os.path.expanduser(name)) if name else ()
    return ()
