"""Reads and checks `[tool.codedag-lint]`, and the flags that mean the same."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from codedag_lint.catalog.finding import Severity
from codedag_lint.linter.errors import UsageError, suggestion
from codedag_lint.linter.selection import selector
from codedag_lint.linter.text import as_file_name, read_user_text

VERSION = 1
TABLE = "codedag-lint"
OUTPUT_FORMATS = ("full", "concise", "json", "github", "sarif")


@dataclass(frozen=True)
class Config:
    """Checked values by key, and the folder that their paths and globs start from."""

    root: Path
    values: Mapping[str, Any] = field(default_factory=dict)


def absolute(path: str | Path) -> Path:
    """Links are left as they are, so that users see the paths that they gave."""
    return Path(os.path.abspath(path))


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"Expected true or false, not {value!r}.")
    return value


def _string(value: object) -> str:
    if not isinstance(value, str) or "\0" in value or not value.strip():
        raise UsageError(f"Expected some text in quotes, not {value!r}.")
    return value.strip()


def _strings(value: object) -> list[str]:
    if not isinstance(value, list):
        raise UsageError(f"Expected a list in square brackets, not {value!r}.")
    return [_string(item) for item in value]


def _path(value: object) -> str:
    return as_file_name(_string(value))


def _paths(value: object) -> list[str]:
    return list(map(as_file_name, _strings(value)))


def _selectors(value: object) -> list[str]:
    return [selector(word) for word in _strings(value)]


def _selectors_by_glob(value: object) -> dict[str, list[str]]:
    if not isinstance(value, dict):
        raise UsageError('Expected a table such as { "tests/*" = ["CDL1"] }.')
    return {as_file_name(glob): _selectors(words) for glob, words in value.items()}


def _one_of(*choices: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        if value not in choices:
            hint = suggestion(str(value), choices)
            raise UsageError(f"Expected one of {', '.join(choices)}, not {value!r}.{hint}")
        return str(value)

    return check


def _roles(value: object) -> dict[str, str]:
    from codedag_lint.catalog.libraries import ROLES

    if not isinstance(value, dict):
        raise UsageError('Expected a table such as { "mylib.sync" = "collective" }.')
    roles: dict[str, str] = {}
    for name, role in value.items():
        if isinstance(role, dict):  # TOML reads a dotted key without quotes as nested tables.
            roles |= {f"{name}.{rest}": each for rest, each in _roles(role).items()}
        else:
            roles[name.strip()] = _one_of(*ROLES)(role)
    return roles


def parse_torch_version(value: object) -> tuple[int, int]:
    # A TOML number will not do: it cannot tell 2.1 from 2.10.
    match = (
        re.match(r"(\d{1,4})\.(\d{1,4})(?:$|[.+a-z])", value) if isinstance(value, str) else None
    )
    if not match:
        raise UsageError(f'Expected a version such as "2.4", as text, not {value!r}.')
    return int(match[1]), int(match[2])


def _version(value: object) -> int:
    if type(value) is not int or value != VERSION:
        raise UsageError(f"This codedag-lint reads version {VERSION}, not {value!r}.")
    return VERSION


#: `version` is first, so that a newer file is named as such before its new keys are.
KEYS: dict[str, Callable[[object], object]] = {
    "version": _version,
    "select": _selectors,
    "extend-select": _selectors,
    "ignore": _selectors,
    "per-file-ignores": _selectors_by_glob,
    "exclude": _paths,
    "extend-exclude": _paths,
    "force-exclude": _flag,
    "respect-gitignore": _flag,
    "src": _paths,
    "target-torch": parse_torch_version,
    "distributed": _roles,
    "unsafe-fixes": _flag,
    "vendor-ops": _path,
    "op-specs": _path,
    "fail-on": _one_of(*Severity),
    "baseline": _path,
    "output-format": _one_of(*OUTPUT_FORMATS),
    "cache-dir": _path,
}


def checked(table: Mapping[str, object], root: Path, file: Path | None = None) -> Config:
    """The table of `file`, or without one, flags by their names. Raises UsageError."""
    values = {}
    for key in KEYS:
        if key in table:
            try:
                values[key] = KEYS[key](table[key])
            except UsageError as error:
                where = f"{file}: `{key}`" if file else f"--{key}"
                raise UsageError(f"{where}: {error}") from error
    for key in table:
        if key not in KEYS:
            hint = suggestion(key, KEYS) or f" The keys are {', '.join(KEYS)}."
            raise UsageError(f"{file}: Unknown key `{key}`.{hint}")
    return Config(root, values)


def _document(path: Path, text: str) -> dict[str, Any]:
    from codedag_lint.catalog.toml import parse_toml

    try:
        return parse_toml(text)
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from error


def _our_table(path: Path, document: dict[str, Any]) -> dict[str, Any] | None:
    tools = document.get("tool")
    if not isinstance(tools, dict):
        return None
    for name, table in tools.items():
        if name.strip().lower().replace("_", "-") not in (TABLE, "codedag", "codedaglint"):
            continue
        if name != TABLE or not isinstance(table, dict):
            raise UsageError(f"{path}: `tool.{name}` must be the table [tool.{TABLE}].")
    return tools.get(TABLE)


def config_in(directory: Path) -> Config | None:
    """That of the folder's pyproject.toml, if it has our table."""
    path = directory / "pyproject.toml"
    if not os.path.isfile(path):
        return None
    try:
        text = read_user_text(path)
    except UsageError:
        if os.access(path, os.R_OK) and b"codedag" not in path.read_bytes():
            return None
        raise
    # Another tool's broken file, such as a test fixture, must not stop the run.
    if "codedag" not in text.lower():
        return None
    table = _our_table(path, _document(path, text))
    return None if table is None else checked(table, directory, path)


def named_config(path: Path, root: Path) -> Config:
    """The file of `--config`: one with our table, or one with the keys at its top."""
    document = _document(path, read_user_text(path))
    table = _our_table(path, document)
    if table is None and path.name == "pyproject.toml":
        raise UsageError(f"{path} has no [tool.{TABLE}] table.")
    return checked(document if table is None else table, root, path)
