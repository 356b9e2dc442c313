"""From the flags to the settings and the files that they ask for."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from codedag_lint.linter.config import KEYS, OUTPUT_FORMATS, Config, checked, named_config
from codedag_lint.linter.discovery import discover
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.settings import Resolver

if TYPE_CHECKING:
    from codedag_lint.analysis.project import Project


def _ignores_by_glob(pairs: list[str]) -> dict[str, list[str]]:
    """`a.py:CDL101,CDL102,b.py:CDL1`, split at its commas."""
    table: dict[str, list[str]] = {}
    glob = ""
    for pair in pairs:
        named, _, selector = pair.rpartition(":")
        glob = named or glob
        if not glob:
            raise UsageError(f"--per-file-ignores: Expected PATTERN:RULE, not `{pair}`.")
        table.setdefault(glob, []).append(selector)
    return table


def comma_separated(value: str) -> list[str]:
    """A comma between braces is part of a glob."""
    return [item.strip() for item in re.split(r",(?![^{]*\})", value) if item.strip()]


def resolver_for(args: argparse.Namespace) -> Resolver:
    """A flag that has the name of a config key overrides that key."""
    try:
        cwd = Path.cwd()
    except OSError as error:
        raise UsageError(f"Cannot use the current folder: {error.strerror}.") from error
    given = {name.replace("_", "-"): value for name, value in vars(args).items()}
    flags = {key: given[key] for key in KEYS if given.get(key) is not None}
    if flags.get("output-format") not in OUTPUT_FORMATS:
        flags.pop("output-format", None)
    if "per-file-ignores" in flags:
        flags["per-file-ignores"] = _ignores_by_glob(flags["per-file-ignores"])
    only = Config(cwd) if args.isolated else None
    if args.config is not None:
        only = named_config(Path(args.config), cwd)
    return Resolver(checked(flags, cwd), only)


def requested_files(args: argparse.Namespace, paths: list[str]) -> tuple[list[Path], "Project"]:
    """The files under `paths` that config and .gitignore leave in, and a project to load them."""
    from codedag_lint.analysis.project import Project

    resolver = resolver_for(args)
    files = discover(paths, resolver)
    roots = dict.fromkeys(root for path in files for root in resolver.for_file(path).src)
    return files, Project(tuple(roots))
