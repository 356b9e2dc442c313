"""What the modes that run a user's script have in common."""

import argparse
import os
from importlib.util import find_spec

from codedag_lint.devices.extras import how_to_install
from codedag_lint.devices.shell import shell_command
from codedag_lint.linter.config import absolute
from codedag_lint.linter.errors import UsageError
from codedag_lint.tracing.scripts import Script

DEFAULT_DEVICE = "cuda:0"


def script_of(args: argparse.Namespace, mode: str) -> Script:
    """The script that the flag `--MODE` names. Raises UsageError."""
    name: str = getattr(args, mode)
    if args.module:
        if not all(map(str.isidentifier, name.split("."))):
            raise UsageError(f"-m needs a module's dotted name, not `{name}`.")
    elif not absolute(name).is_file() or not os.access(name, os.R_OK):
        raise UsageError(f"--{mode} needs a Python file, and cannot read `{name}`.")
    elif name.lower().endswith(".ipynb"):
        export = shell_command(["jupyter", "nbconvert", "--to", "script", name])
        raise UsageError(f"--{mode} needs a Python file, not a notebook. `{export}` writes one.")
    return Script(name, tuple(args.script_arguments), args.module)


def require_runtime(mode: str, *modules: str) -> None:
    """Raises UsageError unless these modules of the `runtime` extra are installed."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise UsageError(f"--{mode} needs {', '.join(missing)}.{how_to_install(missing[0])}")


def require_fork(flags: str) -> None:
    """Raises UsageError on a system where the simulator cannot run."""
    if not hasattr(os, "fork"):
        raise UsageError(f"{flags} needs a system that can fork. On Windows, use WSL.")


def wants_json(args: argparse.Namespace) -> bool:
    """For a mode that has no findings. Raises UsageError for a format that only they have."""
    if args.output_format in ("github", "sarif"):
        raise UsageError(f"--output-format {args.output_format} is for findings. Try json.")
    return bool(args.output_format == "json")
