"""`--verify`: the golden run, the migrated run, and the search if they differ."""

import errno
import math
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codedag_lint.verify import findings
from codedag_lint.verify.blaming import Blamer
from codedag_lint.verify.difference import Tolerance
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.events import Kind, Lane, Site
from codedag_lint.verify.findings import problem, site_name
from codedag_lint.verify.job import Devices, Job
from codedag_lint.verify.leaving_out import LeftOut
from codedag_lint.verify.matching import Failure, Matcher
from codedag_lint.verify.output import compare_output, read_output
from codedag_lint.verify.report import Report
from codedag_lint.verify.runs import Run, Runner, disk_error
from codedag_lint.verify.stopping import interruptible
from codedag_lint.verify.store import Store

#: A migrated run that makes this many times the golden run's calls, and more, will not end.
_RUNAWAY_FACTOR, _RUNAWAY_EXTRA = 4, 1000
_LEAST_DISK = 1 << 20
#: A run hangs if it makes no call for this many times the golden run's length, and more seconds.
_PATIENCE_FACTOR, _PATIENCE_EXTRA = 10, 120
#: So many more golden runs must agree before a site that is right alone is blamed.
_DOUBTS = 3
_UNSTEADY = "The script is not deterministic, so no operation is blamed"
_RESUMES = (
    " If it resumes or skips work when it finds its own files, give it a new folder in each run."
)
_WRITING = (Kind.SAVED, Kind.WRITTEN)


@dataclass
class Request:
    program: Callable[[Job], Callable[[], None]]
    tolerance: Tolerance
    devices: Devices
    transform: Site | None
    #: In bytes.
    max_disk: int
    #: In seconds. None leaves it to the golden run's length, and 0 is no limit.
    timeout: float | None
    out: Path
    log: Callable[[str], None]


def verify(request: Request) -> tuple[Report, list[Site]]:
    """The report, and the sites that must be pinned for a match. Raises VerifyError."""
    with interruptible() as check_signals:
        return _verify(request, check_signals)


def _verify(request: Request, check_signals: Callable[[], None]) -> tuple[Report, list[Site]]:
    try:
        scratch = tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True)
    except OSError:  # Python does not say why the folders that it has tried took no file.
        raise VerifyError(
            "The disk is full, or no temporary folder is writable. Set TMPDIR to one that is."
        ) from None
    runner = Runner(request.program, Path(scratch.name), check_signals)
    try:
        with scratch:
            verification = _Verification(request, runner)
            pinned = verification.run()
    except KeyboardInterrupt:
        if runner.has_left_files:
            request.log("warning: The script's output files may be those of a migrated run.")
        raise
    except Exception:
        _end_with_golden(request, runner)
        raise
    if code := _end_with_golden(request, runner):
        verification.report.warnings.append(
            f"The last golden run ended with exit code {code}, so the script's output files may "
            "be those of a migrated run."
        )
    verification.report.details["runs"] = runner.count
    return verification.report, pinned


def _end_with_golden(request: Request, runner: Runner) -> int:
    if not runner.has_left_files:
        return 0
    request.log("Running the original once more, so that its output files are the last.")
    return runner.run_unrecorded(
        Job(Store("", 0), request.tolerance, request.devices, is_golden=True)
    )


class _Verification:
    def __init__(self, request: Request, runner: Runner) -> None:
        self._log, self._runner = request.log, runner
        limit = min(request.max_disk, shutil.disk_usage(runner.folder).free // 2)
        if limit < _LEAST_DISK:
            raise disk_error(errno.ENOSPC, runner.folder.parent)
        details: dict[str, Any] = {"seconds": None, "calls": {}, "device_calls": 0, "compared": {}}
        details |= dict.fromkeys(("recording_seconds", "first_difference", "tolerated", "output"))
        details |= {"disk_limit_bytes": limit}
        self.report = Report(request.out, details=details)
        store = Store(str(runner.folder / "golden"), limit * 3 // 8)
        job = Job(store, request.tolerance, request.devices, request.transform)
        job = job._replace(log_limit=limit // 4, patience=request.timeout or 0)
        self._log("Running the original (golden).")
        self._golden = golden = runner.run(job._replace(is_golden=True))
        self._output = read_output(golden)
        self._matcher = Matcher(runner, golden, self._log, LeftOut(golden.events))
        known = frozenset(each.digest for event in golden.events for each in event.values.values())
        main = sum(event.lane == Lane.MAIN for event in golden.events)
        patience = math.ceil(_PATIENCE_FACTOR * golden.seconds) + _PATIENCE_EXTRA
        self._job = job._replace(
            patience=patience if request.timeout is None else request.timeout,
            store=Store(str(runner.folder / "other"), store.limit, known),
            most_events=_RUNAWAY_FACTOR * main + _RUNAWAY_EXTRA,
        )

    def run(self) -> list[Site]:
        report, golden = self.report, self._golden
        if golden.has_hung:
            return self._give_up(findings.hang(golden, "golden"))
        if golden.code:
            message = f"The golden run crashed with exit code {golden.code}, with nothing migrated."
            return self._give_up(problem("golden-crash", message))
        self._log("Running the migrated program.")
        actual = self._runner.run(self._job)
        output = read_output(actual)
        self._log("Running the original again.")
        again = self._run_again()
        outputs = self._output, read_output(again), output
        report.details["output"] = compare_output(*outputs, self._job.tolerance)
        unsteady = self._unsteadiness(again)
        self._summarise(actual, again)
        if unsteady:
            return self._give_up(unsteady)
        shutil.rmtree(again.job.store.folder, ignore_errors=True)
        pinned = self._judge(actual)
        report.warnings += findings.empty_checkpoints(golden.events)
        report.warnings += findings.not_compared(self._matcher.left_out, golden.events)
        return pinned

    def _judge(self, actual: Run) -> list[Site]:
        report, golden = self.report, self._golden
        if (failure := self._matcher.failure(actual)) is None:
            if not report.details["device_calls"]:
                report.warnings.append(
                    "NO CALL RAN ON A DEVICE, so this proves nothing about a migration."
                )
            if tolerated := self._matcher.tolerated:
                report.details["tolerated"] = findings.first_difference(tolerated)
            return []
        report.match = False
        if failure.mismatch:
            report.details["first_difference"] = findings.first_difference(failure.mismatch)
        report.problems += filter(None, [findings.run_problem(failure, golden)])
        blamer = Blamer(self._runner, self._matcher, report, self._log, failure)
        pinned = blamer.blame(golden)
        unsteady = self._doubt()
        if not (unsteady or self._is_left_out(failure)):
            return pinned
        report.divergences, report.amplifiers, report.problems = [], [], []
        if unsteady:
            return self._give_up(unsteady)
        self._log("That saved value varies by itself. Running the migrated program again.")
        report.match, report.rounds, report.details["first_difference"] = True, 0, None
        return self._judge(self._runner.run(self._job))

    def _is_left_out(self, failure: Failure) -> bool:
        if failure.mismatch is None:
            return False
        pair, found, _ = failure.mismatch
        return self._matcher.left_out.covers(pair.event.site, found.part if found else None)

    def _doubt(self) -> dict[str, Any] | None:
        """Two golden runs may agree by chance, and then bisection blames at random."""
        found = self.report.divergences + self.report.amplifiers
        is_proved = found and all(each.get("confirmed") for each in found)
        for _ in range(0 if is_proved else _DOUBTS):
            self._log("Running the original again, to rule out chance.")
            if unsteady := self._unsteadiness(self._run_again(), needs_arrays=True):
                return unsteady
        return None

    def _run_again(self) -> Run:
        """The migrated run's arrays are still needed, so it has only the room that they leave."""
        store = self._job.store
        used = sum(path.stat().st_size for path in Path(store.folder).iterdir())
        store = store._replace(folder=str(self._runner.folder / "again"), limit=store.limit - used)
        return self._runner.run(self._job._replace(is_golden=True, store=store))

    def _give_up(self, reason: dict[str, Any]) -> list[Site]:
        self.report.match = False
        self.report.problems.append(reason)
        return []

    def _summarise(self, actual: Run, again: Run) -> None:
        details = self.report.details
        details["seconds"] = {"golden": again.seconds, "migrated": actual.seconds}
        details["recording_seconds"] = {
            name: sum(event.cost for event in run.events) / 1e9
            for name, run in (("golden", again), ("migrated", actual))
        }
        details["calls"] = findings.call_counts(actual.events)
        details["device_calls"] = sum(row["device"] for row in details["calls"].values())
        covers = self._matcher.left_out.covers
        kinds = Counter(
            event.site.kind
            for event in self._golden.events
            if not all(covers(event.site, label) for label in event.values)
        )
        details["compared"] = {
            "calls": kinds[Kind.PLANNED] + kinds[Kind.REWRITTEN],
            "batches": kinds[Kind.BATCH],
            "checkpoints": kinds[Kind.CHECKPOINT],
            "saves": kinds[Kind.SAVED],
        }

    def _unsteadiness(self, again: Run, needs_arrays: bool = False) -> dict[str, Any] | None:
        """How a later golden run differs from the first."""
        if again.code:
            ending = "hung" if again.has_hung else f"crashed with exit code {again.code}"
            message = (
                f"{_UNSTEADY}: a later golden run {ending}, and the first did not. "
                "Does it trip over a file that it has left?"
            )
            return problem("not-deterministic", message, stderr=again.errors)
        mismatch = self._matcher.unsteadiness(again, needs_arrays)
        if mismatch is None:
            return None
        place = self.report.details["first_difference"] = findings.first_difference(mismatch)
        event = mismatch.pair.event
        where = f"two golden runs first differ in call {event.call} of {site_name(event.site)}"
        if mismatch.difference is None:
            names = "first golden", "later golden"
            where = place["message"] = findings.flow_message(mismatch.pair, names)
        found = {key: place[key] for key in ("name", "filename", "row")}
        has_written = any(each.site.kind in _WRITING for each in self._golden.events)
        advice = _RESUMES if has_written else ""
        return problem("not-deterministic", f"{_UNSTEADY}: {where}.{advice}", **found)
