"""`--compare`: two folders of checkpoints."""

import argparse
import json
import sys
from pathlib import Path

from codedag_lint.cli.out_folder import out_folder
from codedag_lint.cli.running import require_runtime, wants_json
from codedag_lint.linter.errors import UsageError
from codedag_lint.reporting import verification
from codedag_lint.reporting.terminal import Style, printable
from codedag_lint.verify.difference import Tolerance
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.report import Report


def show(report: Report, as_json: bool) -> int:
    """Prints the report, and returns the exit code."""
    for message in report.warnings:
        print("warning:", printable(message), file=sys.stderr, flush=True)
    if as_json:
        print(json.dumps(report.as_dict(), indent=2))
    else:
        print(*verification.lines(report.as_dict(), Style.of(sys.stdout)), sep="\n")
    return 0 if report.match else 1


def run(args: argparse.Namespace) -> int:
    as_json = wants_json(args)
    if args.max_disk is not None:
        raise UsageError("--max-disk needs --verify.")
    require_runtime("compare", "numpy")
    from codedag_lint.verify.folders import compare_folders

    golden, actual = map(Path, args.compare)
    tolerance = Tolerance(args.rtol, args.atol)
    try:
        report = compare_folders(
            golden, actual, tolerance, args.dtype or "float32", out_folder(args).absolute()
        )
    except VerifyError as error:
        raise UsageError(str(error)) from None
    return show(report, as_json)
