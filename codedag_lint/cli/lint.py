"""The main mode: lint, and with it `--fix`, `--diff`, `--add-noqa` and `--write-baseline`."""

import argparse
import sys
from pathlib import Path

from codedag_lint.analysis.reading import size_limit
from codedag_lint.cli import output
from codedag_lint.cli.files import resolver_for
from codedag_lint.cli.output import shown, tell
from codedag_lint.linter import vendoring
from codedag_lint.linter.config import absolute
from codedag_lint.linter.discovery import discover, is_left_out
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.run import Run
from codedag_lint.linter.selection import is_about_file
from codedag_lint.linter.settings import Resolver
from codedag_lint.reporting import human
from codedag_lint.reporting.report import Report
from codedag_lint.reporting.terminal import Style, counted, printable


def _stdin_path(args: argparse.Namespace) -> Path | None:
    if "-" not in args.paths and args.stdin_filename is None:
        return None
    if others := [path for path in args.paths if path != "-"]:
        raise UsageError(f"Give stdin or paths, not both: got `{others[0]}`.")
    if args.add_noqa or args.write_baseline:
        raise UsageError("--add-noqa and --write-baseline work on files, not on stdin.")
    if sys.stdin is None:
        raise UsageError("Cannot read stdin: it is closed.")
    return absolute(args.stdin_filename or "-")


def _files(args: argparse.Namespace, stdin: Path | None, resolver: Resolver) -> list[Path]:
    if stdin:
        return [] if is_left_out(stdin, resolver) else [stdin]
    files = discover(args.paths or ["."], resolver)
    if not files:
        tell("warning: No Python files to lint under the given paths.")
    return files


def _report(run: Run, *, only_unlinted: bool = False) -> tuple[Report, int]:
    findings, accepted = run.findings()
    if only_unlinted:
        findings = [finding for finding in findings if is_about_file(finding.code)]

    def allows_unsafe(path: Path) -> bool:
        return run.resolver.for_file(path).unsafe_fixes

    return Report(findings, Path.cwd(), run.checker.text, allows_unsafe), accepted


def _fails(run: Run, report: Report) -> bool:
    return bool(run.fixer.refused_files) or output.reaches_fail_on(report, run.resolver)


def _tell_left_out(run: Run) -> bool:
    """For the modes that print no findings. Returns whether any file was left out."""
    report, _ = _report(run, only_unlinted=True)
    output.print_lines(human.concise(report, Style.of(sys.stderr)), sys.stderr)
    output.tell_refusals(run)
    return _fails(run, report)


def _diff(run: Run) -> bool:
    run.lint(fix=True)
    run.write(to_disk=False)
    changes = run.fixer.changes.values()
    output.print_diff(changes)
    failed = _tell_left_out(run)
    copies = run.copies_to_write()
    for copy in copies:
        tell(f"Would write the copy of `codedag_lint.ops` in {shown(copy)}. Only --fix does that.")
    fixed = counted(run.count_fixed(), "finding")
    tell(f"Would fix {fixed} in {counted(len(changes), 'file')}.")
    output.tell_new_dependency(changes)
    return failed or bool(changes or copies)


def _add_noqa(run: Run) -> bool:
    count = run.add_noqa()
    failed = _tell_left_out(run)
    tell(f"Added {counted(count, 'noqa comment')}.")
    return failed


def _write_baseline(run: Run) -> bool:
    run.lint()
    for path, count in run.write_baselines().items():
        tell(f"The baseline {shown(path)} now lists {counted(count, 'finding')}.")
    return False


def _fix(run: Run, stdin: bytes | None) -> None:
    run.lint(fix=True)
    # The copy is first, so that no file ever imports one that is not there.
    for copy in run.copies_to_write():
        verb = "Refreshed" if vendoring.is_copy(copy) else "Wrote"
        vendoring.write_copy(copy)
        tell(f"note: {verb} the copy of `codedag_lint.ops` in {shown(copy)}. Commit it.")
    run.write(to_disk=stdin is None)
    if stdin is not None:
        # An editor replaces its buffer with this, so input that was not fixed comes back whole.
        changed = [change.new.to_bytes() for change in run.fixer.changes.values()]
        sys.stdout.buffer.write(changed[0] if changed else stdin + sys.stdin.buffer.read())
    output.tell_refusals(run)
    output.tell_new_dependency(run.fixer.changes.values())


def _lint(run: Run, args: argparse.Namespace, stdin: bytes | None) -> bool:
    output_format = run.resolver.default.output_format
    if args.statistics and output_format not in (*output.HUMAN_FORMATS, "json"):
        raise UsageError(f"--statistics has no {output_format} format. Try json.")
    if args.fix:
        _fix(run, stdin)
    else:
        run.lint()
        for copy in filter(vendoring.is_stale, run.copies):
            tell(f"note: The copy of `codedag_lint.ops` in {shown(copy)} is stale: run --fix.")
    report, accepted = _report(run)
    stream = sys.stderr if args.fix and stdin is not None else sys.stdout
    output.print_findings(
        report, output_format, stream, statistics=args.statistics, fixing=args.fix
    )
    if output_format in output.HUMAN_FORMATS and not args.quiet:
        summary = human.summary(report, fixed=run.count_fixed(), accepted=accepted)
        output.print_lines([*summary, human.uses_line(run.uses())], stream)
    return _fails(run, report)


def run(args: argparse.Namespace) -> int:
    resolver = resolver_for(args)
    stdin_path = _stdin_path(args)
    files = _files(args, stdin_path, resolver)
    if args.show_files:
        output.print_lines((printable(shown(path)) for path in files), sys.stdout)
        return 0

    cached = not args.no_cache and stdin_path is None
    this_run = Run(files, resolver, cached=cached, new_baseline=args.write_baseline)
    stdin = None
    if stdin_path:
        stdin = sys.stdin.buffer.read(size_limit(stdin_path) + 1)
        this_run.checker.use_bytes(stdin_path, stdin)

    if args.diff:
        failed = _diff(this_run)
    elif args.add_noqa:
        failed = _add_noqa(this_run)
    elif args.write_baseline:
        failed = _write_baseline(this_run)
    else:
        failed = _lint(this_run, args, stdin)
    return int(failed and not args.exit_zero)
