"""Traces a script, or reads a trace, and writes a plan, a patch and a report."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from codedag_lint.catalog.errors import PlanError
from codedag_lint.catalog.plan import device_name
from codedag_lint.cli import runtime_files
from codedag_lint.cli.files import resolver_for
from codedag_lint.cli.output import print_lines, shown, tell
from codedag_lint.cli.running import DEFAULT_DEVICE, script_of, wants_json
from codedag_lint.cli.runtime_files import OutFolder
from codedag_lint.cli.runtime_next import next_commands
from codedag_lint.cli.runtime_workspace import LinterWorkspace
from codedag_lint.devices.profile import ProfileError, read_profile
from codedag_lint.linter.errors import UsageError
from codedag_lint.planning import conditions, replays
from codedag_lint.planning.planner import Decision, Goal, decide
from codedag_lint.planning.replaying import replay
from codedag_lint.planning.sites import Site, find_sites, kernel_names
from codedag_lint.planning.sources import StaleTrace
from codedag_lint.planning.summarising import summarise
from codedag_lint.planning.tails import find_tails
from codedag_lint.reporting import runtime_page, runtime_terminal
from codedag_lint.reporting.runtime_summary import Summary
from codedag_lint.reporting.terminal import Style
from codedag_lint.simulator.job import SimulationError
from codedag_lint.tracing.running import trace_script
from codedag_lint.tracing.storage import TraceError, read_trace
from codedag_lint.tracing.trace import Trace

_MAX_SILENCE_SECONDS = 30
_INTERRUPTED, _TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM
_ONLY_FOR_SCRIPTS = {"max_batches": "--max-batches", "ranks": "--ranks", "script_arguments": "--"}


def _goal(args: argparse.Namespace) -> Goal:
    """Raises UsageError."""
    try:
        profile = None if args.device_profile is None else read_profile(args.device_profile)
        usual = profile.device if profile and profile.device != "cpu" else DEFAULT_DEVICE
        device = device_name(usual if args.device is None else args.device, "--device")
    except ProfileError as error:
        raise UsageError(str(error)) from None
    except PlanError:
        device = "off"
    if device in ("auto", "off"):
        raise UsageError(
            f"--device takes a torch device such as cuda:0 or cpu, not `{args.device}`."
        )
    device = "cpu" if device.startswith("cpu") else device
    return Goal(device, args.gpus or 1, args.place_all, profile, args.device is not None)


def _columns() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


class _Progress:
    """Its lines grow rare, since they mix with the script's own."""

    def __init__(self) -> None:
        self._start, self._due = time.monotonic(), 0.0

    def __call__(self, status: str) -> None:
        if (elapsed := time.monotonic() - self._start) >= self._due:
            self._due = elapsed + min(2 * elapsed, _MAX_SILENCE_SECONDS)
            tell(f"Tracing: {status}")


class Command:
    def __init__(self, args: argparse.Namespace) -> None:
        """Raises UsageError for all that can be known before the script runs."""
        self._args, self._as_json, self._goal = args, wants_json(args), _goal(args)
        self._is_stored = args.runtime.lower().endswith(".json") and not args.module
        self._script = None if self._is_stored else script_of(args, "runtime")
        for name, flag in _ONLY_FOR_SCRIPTS.items() if self._is_stored else ():
            if getattr(args, name):
                raise UsageError(f"`{flag}` is for a script, and {args.runtime} is a trace.")
        self._workspace = LinterWorkspace(resolver_for(args))
        self._workspace.wishes(Path(args.runtime).absolute())

    def run(self) -> int:
        try:
            trace, sites = self._read() if self._is_stored else self._trace()
            if sites is None:
                return self._exit_code(trace)
            decision = decide(trace, sites, self._goal, self._workspace)
        except (StaleTrace, TraceError) as error:
            raise UsageError(str(error)) from None
        except replays.ReplaysError as error:
            raise UsageError(f"Cannot use the trace {self._args.runtime}. {error}") from None
        summary = self._emit(decision)
        if self._as_json:
            print(summary.as_json())
        elif not self._args.quiet:
            print_lines(
                runtime_terminal.lines(summary, Style.of(sys.stdout), _columns()), sys.stdout
            )
        is_unfixed = self._args.fix and len(summary.fixed) < len(decision.rewrites)
        return self._exit_code(trace) or int(is_unfixed)

    def _exit_code(self, trace: Trace) -> int:
        if self._is_stored or trace.stopped or not trace.exit_code:
            return 0
        return _INTERRUPTED if trace.exit_code == _INTERRUPTED else 1

    def _progress(self, message: str) -> None:
        if not self._args.quiet:
            tell(message)

    def _read(self) -> tuple[Trace, list[Site]]:
        trace = read_trace(Path(self._args.runtime))
        sites = find_sites(trace, self._workspace)
        self._out = OutFolder(self._args.out)
        self._out.trace(trace, simulated=Path(self._args.runtime).name == "trace.json")
        return trace, sites

    def _trace(self) -> tuple[Trace, list[Site] | None]:
        """A rank other than the first gets no sites: it leaves the plan to that one."""
        args, prepare = self._args, None
        assert self._script is not None
        if args.ranks:
            from codedag_lint.simulator import fake, internals

            try:
                internals.check()
            except SimulationError as error:
                raise UsageError(f"--ranks needs the simulator. {error}") from None
            prepare = partial(fake.install, world_size=args.ranks)
        self._out = OutFolder(args.out)
        with tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True) as folder:
            trace = trace_script(
                self._script,
                samples=Path(folder),
                sampled=kernel_names(),
                max_batches=args.max_batches,
                stdout=2 if self._as_json else None,
                progress=None if args.quiet else _Progress(),
                prepare=partial(conditions.watch, Path(folder), prepare),
            )
            self._out.trace(trace, simulated=bool(args.ranks))
            if not trace.rank:
                self._out.clear()
                return trace, self._replayed(trace, Path(folder))
            with suppress(StaleTrace):  # With --fix, the first rank may have been quicker.
                self._replayed(trace, Path(folder))
        self._progress(f"Wrote {self._out.written['trace']}.")
        return trace, None

    def _replayed(self, trace: Trace, samples: Path) -> list[Site]:
        sites = find_sites(trace, self._workspace)
        tails = find_tails(trace, self._workspace)
        has_work = tails or any(not site.stays or site.flag for site in sites)
        if has_work and trace.exit_code != _TERMINATED:
            self._progress("Replaying sampled calls...")
            device = self._goal.device
            if trace.rank is not None and not self._goal.is_named:
                device = device.partition(":")[0]
            if found := replay(trace, sites, tails, samples, device):
                replays.store(found, trace)
                self._out.trace(trace, simulated=bool(self._args.ranks))
        return sites

    def _emit(self, decision: Decision) -> Summary:
        out, summary = self._out, summarise(decision)
        out.clear()
        out.write("plan", runtime_files.plan_text(decision))
        out.write("patch", runtime_files.patch_file(decision, self._workspace))
        if picture := runtime_files.picture(decision, summary.title):
            out.write("graph", runtime_files.svg_file(picture))
        if self._args.fix and self._exit_code(decision.trace):
            tell("warning: The script failed, so --fix has changed nothing.")
        elif self._args.fix:
            summary.fixed = list(map(shown, runtime_files.apply(decision, self._workspace)))
        if summary.fixed:
            summary.notes.append("The plan and the trace are of the source before the patch.")
        summary.next = next_commands(decision, out, self._args.ranks, is_fixed=bool(summary.fixed))
        changes = runtime_files.source_diff(decision).decode(errors="replace")
        out.write("report", runtime_page.render(summary, picture, changes))
        summary.files = out.written
        return summary
