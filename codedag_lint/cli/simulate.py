"""`--simulate`: runs a distributed script's ranks on this machine, and reports what goes wrong."""

import argparse
import os
import re
import sys
from pathlib import Path

from codedag_lint.cli import output
from codedag_lint.cli.files import resolver_for
from codedag_lint.cli.out_folder import not_ours, out_folder, require_writable
from codedag_lint.cli.output import tell
from codedag_lint.cli.running import require_fork, require_runtime, script_of
from codedag_lint.cli.simulate_findings import report_of
from codedag_lint.linter.config import absolute
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.writing import write_atomically
from codedag_lint.reporting import human, simulation
from codedag_lint.reporting.report import Report
from codedag_lint.reporting.terminal import counted, printable
from codedag_lint.simulator.job import DEFAULT_TIMEOUT, Cluster, Job, SimulationError
from codedag_lint.simulator.outcome import Outcome
from codedag_lint.tracing.scripts import Script

_PAGE, _DATA = "simulation.html", "simulation.json"
#: Near the top of both, so that a user's file of the same name can be told from ours.
_MARK = re.compile(rb'"generator"(?: content=|: )"codedag-lint"')


def _is_for_slurm(script: Script) -> bool:
    text = b"" if script.is_module else Path(script.name).read_bytes()
    return b"SLURM_" in text and not re.search(rb"""['"](LOCAL_)?RANK['"]""", text)


def _job(args: argparse.Namespace) -> Job:
    script = script_of(args, "simulate")
    if args.ranks is None:
        raise UsageError("--simulate needs --ranks N, the number of processes in the whole job.")
    nodes, is_fake = args.nodes or 1, args.backend == "fake"
    if args.ranks % nodes:
        raise UsageError(f"--ranks {args.ranks} cannot be spread evenly over --nodes {nodes}.")
    if args.rank is not None and not is_fake:
        raise UsageError("--rank needs --backend fake. In lockstep, every rank runs.")
    if not 0 <= (args.rank or 0) < args.ranks:
        raise UsageError(f"--rank must be from 0 to {args.ranks - 1}, not {args.rank}.")
    slurm = args.launcher == "slurm" if args.launcher else _is_for_slurm(script)
    return Job(
        script,
        Cluster(args.ranks, nodes, slurm, args.gpus_per_node),
        solo=(args.rank or 0) if is_fake else None,
        max_steps=args.max_steps,
        timeout=DEFAULT_TIMEOUT if args.timeout is None else args.timeout,
        distinct_hash_seeds=args.distinct_hash_seeds,
    )


def _check_out(folder: Path) -> None:
    """Raises UsageError if the reports cannot go there."""
    require_writable(folder)
    for path in (folder / _PAGE, folder / _DATA):
        if os.path.lexists(path) and not (path.is_file() and _MARK.search(path.read_bytes())):
            raise not_ours(path, "--simulate")


def _save(folder: Path, job: Job, outcome: Outcome, report: Report) -> bool:
    """A failure here must not cost the findings."""
    page = simulation.as_page(job.script.name, outcome.summary, report, outcome.notes)
    try:
        _check_out(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in ((_PAGE, page), (_DATA, simulation.as_json(outcome.summary, Path.cwd()))):
            write_atomically(folder / name, text.encode(errors="backslashreplace"), durable=False)
    except (OSError, UsageError) as error:
        tell(f"warning: The report was not written: {error}")
        return False
    return True


def _simulate(job: Job, *, shares_stdout: bool) -> Outcome:
    require_fork("--simulate")
    require_runtime("simulate", "torch", "psutil")
    from codedag_lint.simulator.launching import simulate

    sys.stdout.flush()
    try:
        return simulate(job, stdout=None if shares_stdout else 2)
    except SimulationError as error:
        raise UsageError(str(error)) from None


def run(args: argparse.Namespace) -> int:
    resolver, job, folder = resolver_for(args), _job(args), out_folder(args)
    _check_out(folder)
    output_format = resolver.default.output_format
    is_human = output_format in output.HUMAN_FORMATS
    outcome = _simulate(job, shares_stdout=is_human)

    report = report_of(outcome.problems, absolute(job.script.name), resolver)
    output.print_findings(report, output_format, sys.stdout)
    for note in outcome.notes:
        tell(f"note: {note}")
    if not outcome.is_complete and not report.findings:
        silenced = counted(len(outcome.problems), "silenced finding")
        tell(f"warning: The script did not run to its end, because of {silenced}.")
    has_report = bool(outcome.summary.sites or report.findings)
    is_saved = has_report and _save(folder, job, outcome, report)
    if is_human and has_report and not args.quiet:
        closing = [
            *simulation.table(outcome.summary, Path.cwd()),
            simulation.headline(outcome.summary),
            *([printable(f"Report: {folder / _PAGE}")] if is_saved else []),
            *human.summary(report, fixed=0, accepted=0),
        ]
        output.print_lines(closing, sys.stdout)
    fails = outcome.has_failed or output.reaches_fail_on(report, resolver)
    return int(fails and not args.exit_zero)
