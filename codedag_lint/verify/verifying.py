"""`--verify`: the golden run, the migrated run, and the search if they differ."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codedag_lint.reporting.terminal import counted
from codedag_lint.verify import findings
from codedag_lint.verify.alignment import align
from codedag_lint.verify.difference import Tolerance
from codedag_lint.verify.events import Kind, Lane, Site
from codedag_lint.verify.findings import Failure, Trials, problem, site_name
from codedag_lint.verify.recorder import Job
from codedag_lint.verify.report import Report
from codedag_lint.verify.runs import Run, Runner, disk_error
from codedag_lint.verify.search import Alone, Search
from codedag_lint.verify.store import Store

#: A migrated run that makes this many times the golden run's calls, and more, will not end.
_RUNAWAY_FACTOR, _RUNAWAY_EXTRA = 4, 1000


@dataclass
class Request:
    program: Callable[[Job], Callable[[], None]]
    tolerance: Tolerance
    #: The variables of a migrated run, and what stands in for absent devices there.
    variables: Mapping[str, str]
    devices: Mapping[str, str]
    keeps_off: bool
    #: In bytes.
    max_disk: int
    out: Path
    log: Callable[[str], None]


def verify(request: Request) -> tuple[Report, list[Site]]:
    """The report, and the sites that must be pinned for a match. Raises VerifyError."""
    try:
        scratch = tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True)
    except OSError as error:
        raise disk_error(error.errno, "the temporary folder") from None
    runner = Runner(request.program, Path(scratch.name), request.variables, request.log)
    is_interrupted = False
    try:
        with scratch:
            verification = _Verification(request, runner)
            pinned = verification.run()
    except KeyboardInterrupt:
        is_interrupted = True
        if runner.has_left_files:
            request.log("warning: The script's output files may be those of a migrated run.")
        raise
    finally:
        if runner.has_left_files and not is_interrupted:
            request.log("Running the original once more, so that its output files are the last.")
            runner.run_unrecorded(Job("", Store("", 0), request.tolerance, {}, is_golden=True))
    verification.report.details["runs"] = runner.count
    return verification.report, pinned


class _Verification:
    def __init__(self, request: Request, runner: Runner) -> None:
        self._log, self._runner = request.log, runner
        limit = min(request.max_disk, shutil.disk_usage(runner.folder).free // 2)
        golden = Store(str(runner.folder / "golden"), limit // 2)
        self._store = Store(str(runner.folder / "other"), limit // 2, golden)
        try:
            golden.clear()
            self._store.clear()
        except OSError as error:
            raise disk_error(error.errno, runner.folder.parent) from None
        self._job = Job(
            "", self._store, request.tolerance, request.devices, keeps_off=request.keeps_off
        )
        details: dict[str, Any] = {"seconds": None, "calls": {}, "device_calls": 0, "compared": {}}
        self.report = Report(request.out, details=details)
        self.report.details |= {"first_difference": None, "disk_limit_bytes": limit}
        self._log("Running the original (golden).")
        self._golden = runner.run(self._job._replace(is_golden=True, store=golden))
        main = sum(event.lane == Lane.MAIN for event in self._golden.events)
        self._job = self._job._replace(most_events=_RUNAWAY_FACTOR * main + _RUNAWAY_EXTRA)

    def run(self) -> list[Site]:
        report, golden = self.report, self._golden
        if golden.code:
            message = f"The golden run crashed with exit code {golden.code}, with nothing migrated."
            return self._give_up(problem("golden-crash", message))
        self._log("Running the migrated program.")
        actual = self._runner.run(self._job)
        self._log("Running the original again.")
        again = self._runner.run(self._job._replace(is_golden=True))
        self._summarise(actual, again)
        if unsteady := self._unsteadiness(again):
            return self._give_up(unsteady)
        if (failure := self._failure(actual)) is None:
            return []
        report.match = False
        if failure.mismatch:
            report.details["first_difference"] = findings.first_difference(failure.mismatch)
        report.problems += filter(None, [findings.run_problem(failure, golden)])
        return self._search(failure)

    def _give_up(self, reason: dict[str, Any]) -> list[Site]:
        self.report.match = False
        self.report.problems.append(reason)
        return []

    def _summarise(self, actual: Run, again: Run) -> None:
        details, kinds = self.report.details, [event.site.kind for event in self._golden.events]
        details["seconds"] = {"golden": again.seconds, "migrated": actual.seconds}
        details["calls"] = findings.call_counts(actual.events)
        details["device_calls"] = sum(row["device"] for row in details["calls"].values())
        if not (details["device_calls"] or actual.code):
            self.report.warnings.append(
                "NO CALL RAN ON A DEVICE, so this proves nothing about a migration."
            )
        details["compared"] = {
            "calls": kinds.count(Kind.PLANNED) + kinds.count(Kind.REWRITTEN),
            "batches": kinds.count(Kind.BATCH),
            "checkpoints": kinds.count(Kind.CHECKPOINT),
            "saves": kinds.count(Kind.SAVED),
        }

    def _unsteadiness(self, again: Run) -> dict[str, Any] | None:
        """How the second golden run differs from the first."""
        said = "The script is not deterministic, so no operation is blamed"
        if again.code:
            message = f"{said}: its second golden run crashed with exit code {again.code}."
            return problem("not-deterministic", message, stderr=again.errors)
        for first, second in align(self._golden.events, again.events):
            if first and second and first.site == second.site and first.site.kind == Kind.SAVED:
                unequal = first.values.items() ^ second.values.items()
                self._runner.ignored |= {(first.site, label) for label, _ in unequal}
        self.report.warnings += [
            f"{label} of {site_name(site)} differs between two golden runs, and is not compared."
            for site, label in sorted(self._runner.ignored)
        ]
        if (mismatch := self._runner.mismatch(self._golden, again)) is None:
            return None
        place = self.report.details["first_difference"] = findings.first_difference(mismatch)
        event = mismatch.pair.event
        where = f"two golden runs first differ in call {event.call} of {site_name(event.site)}"
        if mismatch.difference is None:
            names = "first golden", "second golden"
            where = place["message"] = findings.flow_message(mismatch, names)
        return problem("not-deterministic", f"{said}: {where}.")

    def _failure(self, run: Run) -> Failure | None:
        mismatch = self._runner.mismatch(self._golden, run)
        return Failure(run, mismatch) if mismatch or run.code else None

    def _attempt(self, pinned: frozenset[Site]) -> Failure | None:
        self._store.clear()
        failure = self._failure(self._runner.run(self._job._replace(pinned=pinned)))
        return failure and failure._replace(run=failure.run._replace(events=[]))

    def _try_alone(self) -> dict[Site, Trials]:
        self._store.clear()
        run = self._runner.run(self._job._replace(is_trial=True))
        trials = findings.trials_of(run.events)
        subject = "Round 1: each call alone, on its golden input"
        for each in trials.values():
            each.draw(self.report, self._store)
        if self._failure(run):
            self._log(f"{subject}. That disturbed the script, so it does not count.")
            return {}
        verdicts = [each.verdict for each in trials.values()]
        self._log(
            f"{subject}. Of {counted(len(trials), 'call site')}, {verdicts.count(Alone.WRONG)} "
            f"diverged and {verdicts.count(Alone.ROUNDS)} differed within the tolerance."
        )
        return trials

    def _search(self, failure: Failure) -> list[Site]:
        report, events = self.report, [*self._golden.events, *failure.run.events]
        trials = self._try_alone()
        sites = list(dict.fromkeys([*(e.site for e in events if e.site.is_operation), *trials]))
        search = Search(sites, self._attempt, self._log, site_name, rounds=1)
        alone = {site: each.verdict for site, each in trials.items() if each.verdict}
        unexplained = search.repair(failure, alone)
        report.rounds = search.rounds
        marked = {event.site for event in failure.run.events if event.approximate}
        for found in sorted(search.found, key=lambda each: sites.index(each.site)):
            findings.add(report, found, trials.get(found.site, Trials()), found.site in marked)
        if unexplained:
            message = "The result differs even with every migrated call pinned to its original"
            if unexplained.mismatch:
                message += f", first at {site_name(unexplained.mismatch.pair.event.site)}"
            report.problems.append(problem("unexplained", f"{message}."))
        return [] if unexplained else [each.site for each in search.found]
