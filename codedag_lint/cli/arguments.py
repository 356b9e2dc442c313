"""Reads a command line, and explains the mistakes in it."""

import argparse
import os
import re
from collections.abc import Container, Sequence

from codedag_lint.cli.parser import CLASSIFY_FORMATS, SCRIPT_MODES, build_parser
from codedag_lint.linter.errors import UsageError, suggestion

_MODES = (
    *("fix", "diff", "add_noqa", "write_baseline", "show_files"),
    *(*SCRIPT_MODES, "compare", "devices", "classify", "explain", "list_rules", "list_ops"),
)
#: Flags of torchrun and of other linters, with ours for the same.
_FAMILIAR = {
    "--check": "--diff",
    "--format": "--output-format",
    "--nnodes": "--nodes",
    "--nproc-per-node": "--ranks",
    "--world-size": "--ranks",
}
_LAUNCHER = r"python[\d.]*|torchrun"


def _spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


def _is_given(args: argparse.Namespace, name: str) -> bool:
    return getattr(args, name) is not None and getattr(args, name) is not False


def _check_no_subcommand(args: argparse.Namespace) -> None:
    """As in `ruff check`. Taken for a missing file, the word would not stop the rest."""
    word = args.paths[0] if args.paths else ""
    if args.classify or os.path.lexists(word):
        return
    if word in ("check", "lint"):
        raise UsageError(f"There is no file or subcommand `{word}`. Give only the paths to lint.")
    if word.replace("-", "_") in (*_MODES, "help", "version"):
        raise UsageError(f"There is no file or subcommand `{word}`. Write `{_spelled(word)}`.")


def _check_together(args: argparse.Namespace, needs: dict[str, tuple[str, ...]]) -> None:
    modes = [name for name in _MODES if _is_given(args, name)]
    if modes == ["fix", "runtime"]:
        modes.remove("fix")
    if len(modes) > 1:
        raise UsageError(f"{_spelled(modes[0])} and {_spelled(modes[1])} cannot be used together.")
    if args.isolated and args.config is not None:
        raise UsageError("--isolated and --config cannot be used together.")
    if args.statistics and modes not in ([], ["fix"]):
        raise UsageError(f"--statistics and {_spelled(modes[0])} cannot be used together.")
    if args.paths and {*modes} & {"explain", "list_rules", "list_ops", "compare", "devices"}:
        raise UsageError(f"{_spelled(modes[0])} takes no paths, but got `{args.paths[0]}`.")
    for name, wanted in needs.items():
        if _is_given(args, name) and not {*modes} & {*wanted}:
            *others, last = map(_spelled, wanted)
            choices = f"{', '.join(others)} or {last}" if others else last
            raise UsageError(f"{_spelled(name)} needs {choices}.")
    if args.run is not None and args.plan is None:
        raise UsageError("--run needs --plan. `--runtime SCRIPT` writes one.")
    if args.paths and {*modes} & {*SCRIPT_MODES}:
        if re.fullmatch(_LAUNCHER, launcher := getattr(args, modes[0])):
            raise UsageError(f"{_spelled(modes[0])} takes the script itself, without `{launcher}`.")
        raise UsageError(f"Put the script's arguments, such as `{args.paths[0]}`, after `--`.")
    if not args.classify:
        for name in ("lang", "torch_source"):
            if getattr(args, name) is not None:
                raise UsageError(f"{_spelled(name)} needs --classify.")
        if args.output_format in CLASSIFY_FORMATS:
            raise UsageError(f"--output-format {args.output_format} needs --classify.")


def _expanded(path: str) -> list[str]:
    """The shells of Windows leave wildcards to the program. No name there has a `*` or a `?`."""
    if "*" not in path and "?" not in path:
        return [path]
    from glob import glob

    return sorted(glob(path.replace("[", "[[]"), recursive=True)) or [path]


def _shielded(word: str, flags: Container[str]) -> str:
    """A file such as `-x.py` is no flag. pre-commit and `*.py` put no `--` before it."""
    is_file = word.startswith("-") and word != "-" and word not in flags and os.path.isfile(word)
    return os.path.join(os.curdir, word) if is_file else word


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Raises UsageError, or SystemExit after `--help` and `--version`."""
    parser = build_parser()
    # Before Python 3.13, intermixed parsing loses the `--` that shields odd file names.
    split = argv.index("--") if "--" in argv else len(argv)
    flags = [_shielded(word, parser._option_string_actions) for word in argv[:split]]
    for index in range(1, split):  # As in `python -m NAME`, the name may follow the `-m`.
        if flags[index] == "-m" and flags[index - 1].removeprefix("--") in SCRIPT_MODES:
            flags[index - 1 : index + 1] = "-m", flags[index - 1]
    args, unknown = parser.parse_known_intermixed_args(flags)
    runs_script = any(_is_given(args, mode) for mode in SCRIPT_MODES)
    if unknown:
        flag = unknown[0].partition("=")[0]
        meant = _FAMILIAR.get(flag.replace("_", "-"), flag)
        hint = suggestion(meant, parser._option_string_actions) or " See --help."
        if runs_script:
            hint += " The script's own arguments go after `--`."
        raise UsageError(f"Unknown flag `{flag}`.{hint}")
    args.script_arguments = list(argv[split + 1 :])
    args.classify = args.classify or args.apis_file is not None or args.emit_tests is not None
    if not runs_script:
        _check_no_subcommand(args)
        args.paths = [*args.paths, *args.script_arguments]
        if os.name == "nt":
            args.paths = [path for each in args.paths for path in _expanded(each)]
    _check_together(args, parser.needs)
    return args
