"""`--verify`: the golden run, the migrated run, and the search if they differ."""

import errno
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
from codedag_lint.verify.matching import Matcher
from codedag_lint.verify.report import Report
from codedag_lint.verify.runs import Run, Runner, disk_error
from codedag_lint.verify.store import Store

#: A migrated run that makes this many times the golden run's calls, and more, will not end.
_RUNAWAY_FACTOR, _RUNAWAY_EXTRA = 4, 1000
_LEAST_DISK = 1 << 20


@dataclass
class Request:
    program: Callable[[Job], Callable[[], None]]
    tolerance: Tolerance
    devices: Devices
    transform: Site | None
    #: In bytes.
    max_disk: int
    out: Path
    log: Callable[[str], None]


def verify(request: Request) -> tuple[Report, list[Site]]:
    """The report, and the sites that must be pinned for a match. Raises VerifyError."""
    try:
        scratch = tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True)
    except OSError:  # Python does not say why the folders that it has tried took no file.
        raise VerifyError(
            "The disk is full, or no temporary folder is writable. Set TMPDIR to one that is."
        ) from None
    runner = Runner(request.program, Path(scratch.name))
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
        details |= {"first_difference": None, "disk_limit_bytes": limit}
        self.report = Report(request.out, details=details)
        store = Store(str(runner.folder / "golden"), limit * 3 // 8)
        job = Job(store, request.tolerance, request.devices, request.transform)
        job = job._replace(log_limit=limit // 4)
        self._log("Running the original (golden).")
        self._golden = golden = runner.run(job._replace(is_golden=True))
        self._matcher = Matcher(runner, golden, self._log)
        known = frozenset(each.digest for event in golden.events for each in event.values.values())
        main = sum(event.lane == Lane.MAIN for event in golden.events)
        self._job = job._replace(
            store=Store(str(runner.folder / "other"), store.limit, known),
            most_events=_RUNAWAY_FACTOR * main + _RUNAWAY_EXTRA,
        )

    def run(self) -> list[Site]:
        report, golden = self.report, self._golden
        if golden.code:
            message = f"The golden run crashed with exit code {golden.code}, with nothing migrated."
            return self._give_up(problem("golden-crash", message))
        self._log("Running the migrated program.")
        actual = self._runner.run(self._job)
        self._log("Running the original again.")
        again = self._run_again()
        self._summarise(actual, again)
        if unsteady := self._unsteadiness(again):
            return self._give_up(unsteady)
        shutil.rmtree(again.job.store.folder, ignore_errors=True)
        if (failure := self._matcher.failure(actual)) is None:
            if not report.details["device_calls"]:
                report.warnings.append(
                    "NO CALL RAN ON A DEVICE, so this proves nothing about a migration."
                )
            return []
        report.match = False
        if failure.mismatch:
            report.details["first_difference"] = findings.first_difference(failure.mismatch)
        report.problems += filter(None, [findings.run_problem(failure, golden)])
        blamer = Blamer(self._runner, self._matcher, report, self._log, failure)
        return blamer.blame(golden)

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
        details["calls"] = findings.call_counts(actual.events)
        details["device_calls"] = sum(row["device"] for row in details["calls"].values())
        kinds = Counter(event.site.kind for event in self._golden.events if event.values)
        details["compared"] = {
            "calls": kinds[Kind.PLANNED] + kinds[Kind.REWRITTEN],
            "batches": kinds[Kind.BATCH],
            "checkpoints": kinds[Kind.CHECKPOINT],
            "saves": kinds[Kind.SAVED],
        }

    def _unsteadiness(self, again: Run) -> dict[str, Any] | None:
        """How the second golden run differs from the first."""
        said = "The script is not deterministic, so no operation is blamed"
        if again.code:
            message = f"{said}: its second golden run crashed with exit code {again.code}."
            return problem("not-deterministic", message, stderr=again.errors)
        mismatch = self._matcher.unsteadiness(again)
        self.report.warnings += [
            f"What {site_name(site)} saves as {label} is not deterministic, and is not compared."
            for site, label in sorted(self._matcher.ignored)
            if mismatch is None
        ]
        if mismatch is None:
            return None
        place = self.report.details["first_difference"] = findings.first_difference(mismatch)
        event = mismatch.pair.event
        where = f"two golden runs first differ in call {event.call} of {site_name(event.site)}"
        if mismatch.difference is None:
            names = "first golden", "second golden"
            where = place["message"] = findings.flow_message(mismatch.pair, names)
        found = {key: place[key] for key in ("name", "filename", "row")}
        return problem("not-deterministic", f"{said}: {where}.", **found)
