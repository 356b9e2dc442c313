"""The flags, and `--help`."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from codedag_lint import __version__
from codedag_lint.cli.files import comma_separated
from codedag_lint.cli.flags import kinds, runtime, simulate, verify
from codedag_lint.cli.out_folder import DEFAULT_OUT
from codedag_lint.linter.config import OUTPUT_FORMATS
from codedag_lint.linter.errors import UsageError

_USAGE = """\
%(prog)s [PATH ...] [--fix | --diff] [options]
       %(prog)s --runtime SCRIPT [--device D] [--place-all] [--out DIR] [-- ARGS]
       %(prog)s --run SCRIPT --plan PLAN [-- ARGS]
       %(prog)s --verify SCRIPT [--plan PLAN] [--rtol R] [--atol A] [-- ARGS]
       %(prog)s --compare GOLDEN_DIR ACTUAL_DIR
       %(prog)s --simulate SCRIPT --ranks N [-- ARGS]
       %(prog)s --classify [API | PATH ...] [--apis-file FILE]
       %(prog)s --explain RULE | --list-rules | --list-ops | --devices"""
_DESCRIPTION = """\
A linter for PyTorch training code. Linting and --classify only read your files.
--runtime, --run, --verify and --simulate run the script, so install codedag-lint,
with its `runtime` extra, in the script's own environment."""
_EPILOG = """\
Settings are also read from [tool.codedag-lint] in pyproject.toml.
Exit codes: 0 clean, 1 findings, a mismatch or a failed script, 2 bad usage."""

SCRIPT_MODES = ("runtime", "run", "verify", "simulate")
CLASSIFY_FORMATS = ("table", "csv")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        #: The flags that only some modes take, each with those modes.
        self.needs: dict[str, tuple[str, ...]] = {}

    @contextmanager
    def only_for(self, *modes: str) -> Iterator[None]:
        start = len(self._actions)
        yield
        self.needs |= {action.dest: modes for action in self._actions[start:]}

    def error(self, message: str) -> NoReturn:
        if named := re.fullmatch(r"argument (\S+): (.*)", message, re.DOTALL):
            flag, fault = named.groups()
            action = self._option_string_actions.get(flag)
            if action and re.fullmatch(r"expected \w+ arguments?", fault):
                form = self._get_formatter()._format_args(action, action.dest.upper())
                raise UsageError(f"{flag} lacks a value. Write `{flag} {form}`.")
            message = f"{flag}: {fault[0].upper()}{fault[1:]}"
        raise UsageError(f"{message[0].upper()}{message[1:]}. See --help.")


def _add_list(group: argparse._ArgumentGroup, flag: str, metavar: str, help: str) -> None:
    group.add_argument(flag, action="extend", type=comma_separated, metavar=metavar, help=help)


def _add_switch(group: argparse._ArgumentGroup, flag: str, help: str) -> None:
    """Unset, it leaves the choice to the config."""
    group.add_argument(flag, action=argparse.BooleanOptionalAction, help=help)


def _add_flag(group: argparse._ArgumentGroup, flag: str, help: str) -> None:
    group.add_argument(flag, action="store_true", help=help)


def _add_running(parser: _Parser) -> None:
    group = parser.add_argument_group("running a script")
    group.add_argument("--run", metavar="SCRIPT", help="run an unedited script under a plan")
    with parser.only_for("run", "verify"):
        group.add_argument("--plan", metavar="PLAN", help="a JSON file: which calls run where")
    with parser.only_for(*SCRIPT_MODES):
        group.add_argument("-m", "--module", action="store_true", help="SCRIPT is a module's name")
    with parser.only_for("runtime", "verify", "compare", "simulate", "devices"):
        group.add_argument("--out", metavar="DIR", help=f"for the reports (default: {DEFAULT_OUT})")
    with parser.only_for("simulate", "verify"):
        group.add_argument(
            "--timeout",
            type=kinds.amount,
            metavar="SECONDS",
            help="stop a script that goes this long without a call (default for --simulate: 300)",
        )

    group = parser.add_argument_group("tracing and planning")
    group.add_argument(
        "--runtime", metavar="SCRIPT", help="trace a script, or read a trace.json, and plan"
    )
    with parser.only_for("runtime"):
        runtime.add(group)
    _add_flag(group, "--devices", "list this machine's devices, and with --out measure them")

    group = parser.add_argument_group("verifying")
    group.add_argument("--verify", metavar="SCRIPT", help="check that a migration kept the results")
    group.add_argument(
        "--compare",
        nargs=2,
        metavar=("GOLDEN_DIR", "ACTUAL_DIR"),
        help="find the first checkpoint that differs",
    )
    with parser.only_for("verify", "compare"):
        verify.add(group)

    group = parser.add_argument_group("simulating")
    group.add_argument("--simulate", metavar="SCRIPT", help="run a distributed script's ranks here")
    with parser.only_for("simulate", "runtime"):
        group.add_argument(
            "--ranks",
            type=kinds.whole_number,
            metavar="N",
            help="the world size (--runtime traces one rank of them)",
        )
    with parser.only_for("simulate"):
        simulate.add(group)


def build_parser() -> _Parser:
    parser = _Parser(
        prog="codedag-lint",
        usage=_USAGE,
        description=_DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=_EPILOG,
        allow_abbrev=False,
    )
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="files and folders, or - for stdin (default: .)"
    )
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {__version__}", dest=argparse.SUPPRESS
    )

    group = parser.add_argument_group("fixing")
    _add_flag(group, "--fix", "apply the fixes, or with --runtime the patch")
    _add_flag(group, "--diff", "print what --fix would change, and write nothing")
    _add_switch(group, "--unsafe-fixes", "include fixes whose results are approximate")
    group.add_argument(
        "--vendor-ops", metavar="DIR", help="have fixed code import a copy of ops, kept in DIR"
    )
    group.add_argument("--op-specs", metavar="FILE", help="a TOML file of your own operations")

    group = parser.add_argument_group("rules")
    _add_list(group, "--select", "RULES", "codes, prefixes, names or ALL, separated by commas")
    _add_list(group, "--extend-select", "RULES", "rules to add to those selected")
    _add_list(group, "--ignore", "RULES", "rules to turn off")
    _add_list(group, "--per-file-ignores", "PATTERN:RULE", "rules to turn off in some files")
    group.add_argument(
        "--target-torch", metavar="X.Y", help="the torch that runs the code (default: installed)"
    )
    _add_flag(group, "--add-noqa", "add a noqa comment for each finding")
    group.add_argument("--baseline", metavar="FILE", help="leave out the findings listed in FILE")
    _add_flag(group, "--write-baseline", "record the present findings in the baseline")

    group = parser.add_argument_group("files")
    _add_list(group, "--exclude", "PATTERNS", "paths to leave out, in place of the defaults")
    _add_list(group, "--extend-exclude", "PATTERNS", "more paths to leave out")
    _add_switch(group, "--force-exclude", "leave out excluded paths even when they are named")
    _add_switch(group, "--respect-gitignore", "leave out what git ignores (default: yes)")
    group.add_argument("--stdin-filename", metavar="PATH", help="read stdin as if it were PATH")
    _add_flag(group, "--show-files", "list the files that would be linted")

    group = parser.add_argument_group("output")
    group.add_argument(
        "--output-format",
        choices=(*OUTPUT_FORMATS, *CLASSIFY_FORMATS),
        metavar="FORMAT",
        help="full (default), concise, json, github or sarif; for --classify: table, json or csv",
    )
    _add_flag(group, "--statistics", "count the findings of each rule")
    group.add_argument(
        "--fail-on",
        metavar="SEVERITY",
        help="the least that exits 1: advice (default), warning or error",
    )
    group.add_argument("-q", "--quiet", action="store_true", help="print only the findings")
    _add_flag(group, "--exit-zero", "exit 0 even with findings")

    group = parser.add_argument_group("config and cache")
    group.add_argument("--config", metavar="FILE", help="use this TOML file for every path")
    _add_flag(group, "--isolated", "use no config file")
    _add_flag(group, "--no-cache", "neither read nor write the cache")
    group.add_argument(
        "--cache-dir", metavar="DIR", help="where the cache is (default: .codedag_lint_cache)"
    )

    _add_running(parser)

    group = parser.add_argument_group("torch.distributed")
    _add_flag(group, "--classify", "say whether APIs compute on data, or list the uses in paths")
    group.add_argument("--apis-file", metavar="FILE", help="classify the APIs listed in FILE")
    group.add_argument(
        "--lang", choices=("zh", "en"), help="the language of the answers (default: zh)"
    )
    group.add_argument("--torch-source", metavar="DIR", help="a torch checkout to read")
    group.add_argument("--emit-tests", metavar="DIR", help="write gloo tests for the APIs found")

    group = parser.add_argument_group("reference")
    group.add_argument("--explain", metavar="RULE", help="print a rule's page, by code or name")
    _add_flag(group, "--list-rules", "list the rules")
    _add_flag(group, "--list-ops", "list the known operations and their parity")
    return parser
