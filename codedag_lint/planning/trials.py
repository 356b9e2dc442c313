"""The replaying process: checks each stage's kernel on its samples, and then times them all."""

import faulthandler
import json
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

from codedag_lint.catalog.operations import operations
from codedag_lint.devices.detection import first_line, import_torch, is_present
from codedag_lint.ops import _reasons, _selfcheck, _stats
from codedag_lint.planning.replaying import Job, Request
from codedag_lint.planning.replays import DIFFERS, INEXACT, Replay
from codedag_lint.planning.variants import Bench, Variants
from codedag_lint.tracing.samples import read_samples

#: A step that takes longer has hung, and ends the process.
_MAX_STEP_SECONDS = 90
_LEAST_ROUNDS, _MOST_ROUNDS = 3, 15
_TIMING_SECONDS = 3.0
#: A kernel that is this many times slower than the original is not timed again.
_HOPELESS = 5

_CRASHED = "its kernel crashed or hung on the sampled arguments"
_PROBLEMS = {
    _reasons.MISMATCH: DIFFERS,
    _reasons.NOT_EXACT: INEXACT,
    _reasons.APPROXIMATE: "its kernel is only approximate for these arguments",
}


class _Trial:
    """The samples of one stage, and the times taken so far."""

    def __init__(self, request: Request, calls: list[Variants]) -> None:
        self.request, self.calls = request, calls
        self.found = Replay(request.flag, steps=calls[0].steps)
        #: For each field of `Replay`, each round's mean over the samples.
        self._times: dict[str, list[float]] = {}

    def check(self) -> None:
        """Uses the self-check of `ops`, which knows what each kernel promises."""
        found, first = self.found, self.calls[0]
        first.host()  # The library's own imports are no cost of moving.
        with _checking() as reasons:
            cold = first.alone()
        found.takes_host = not reasons.keys() & {_reasons.HOST_ALIAS}
        checked, outcomes = [], []
        for call in self.calls:
            with _checking() as reasons:
                checked.append(call.alone() if found.takes_host else sum(call.chained()))
            outcomes.append(reasons)
        found.ran = fmean(None in each for each in outcomes)
        refusals = [reason for each in outcomes for reason in each if reason]
        if _reasons.MISMATCH in refusals or not found.ran:
            reason = _reasons.MISMATCH if _reasons.MISMATCH in refusals else [*refusals, ""][0]
            declines = f"its kernel declines the sampled arguments ({reason or 'no known step'})"
            found.problem = _PROBLEMS.get(reason, declines)
            if reason == _reasons.NOT_EXACT and self.request.source.startswith("numpy.random."):
                found.problem = "its kernel would draw other random numbers"
            return
        for turn in (self.time_host, self.time_alone, self.time_chained):
            turn()
        found = self.found = replace(self.result(), **_means([c.count() for c in self.calls]))
        found.first = max(cold - checked[0], 0.0)
        found.check = max(fmean(checked) - found.alone, found.host)

    def _note(self, **times: float) -> None:
        for name, seconds in times.items():
            self._times.setdefault(name, []).append(seconds)

    def _is_worth_timing(self) -> bool:
        return not self._times.get("kernel") or (
            min(self._times["kernel"]) < _HOPELESS * self._times["host"][0]
        )

    def time_host(self) -> None:
        self._note(host=fmean(call.host() for call in self.calls))

    def time_alone(self) -> None:
        if self._is_worth_timing():
            self._note(alone=fmean(call.alone() for call in self.calls))

    def time_chained(self) -> None:
        if self._is_worth_timing():
            self._note(**_means([call.chained()._asdict() for call in self.calls]))

    def result(self) -> Replay:
        """A busy machine only ever adds time, so the fastest round says the most."""
        least: dict[str, Any] = {name: min(times) for name, times in self._times.items()}
        return replace(self.found, **least)


def _means(rows: list[dict[str, float]]) -> dict[str, Any]:
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


@contextmanager
def _checking() -> Iterator[dict[str | None, int]]:
    """Has the next call check itself, and gives its reasons. None stands for the device."""
    reasons: dict[str | None, int] = {}
    for table in (_selfcheck._schedules, _selfcheck._failed, _stats._counts):
        table.clear()
    _selfcheck.enabled = True
    try:
        yield reasons
    finally:
        _selfcheck.enabled = False
    reasons.update({reason: count for (_, reason), count in _stats._counts.items()})


def _start(wanted: str, threads: int | None) -> tuple[Bench, dict[str, Any]]:
    import numpy  # noqa: F401  # The script has paid for this one already.

    begun = time.perf_counter()
    torch = import_torch()
    imported = time.perf_counter()
    device = wanted if is_present(wanted) else "cpu"
    bench = Bench(torch, device, threads)
    return bench, {
        "device": device,
        "import_seconds": imported - begun,
        "start_seconds": time.perf_counter() - imported if device != "cpu" else 0.0,
        "device_count": bench.device_count,
    }


def _watch() -> None:
    faulthandler.dump_traceback_later(_MAX_STEP_SECONDS, exit=True)


def _checked(job: Job, bench: Bench, write: Callable[[int, Replay], None]) -> Iterator[_Trial]:
    deadline = time.monotonic() + job.seconds
    samples = read_samples(job.samples, job.trace)
    for request in job.requests:
        found = Replay(request.flag)
        given = samples.get(request.stage, [])
        if not given:
            found.missing = "its arguments could not be sampled"
        elif operations()[request.source].remembers and len(set(map(repr, given))) == len(given):
            found.missing = "it gains only where its arguments repeat, and the sampled ones did not"
        elif time.monotonic() > deadline:
            found.missing = "there was no time left to replay it"
        else:
            write(request.stage, replace(found, problem=_CRASHED))
            _watch()
            try:
                trial = _Trial(request, [Variants(bench, request, *each) for each in given])
                trial.check()
            except Exception as error:
                found.missing = f"its sampled call fails when replayed ({first_line(error)})"
            else:
                found = trial.found
                if not found.problem:
                    yield trial
        write(request.stage, found)


def _time(trials: list[_Trial]) -> None:
    """The stages take turns, so that each finds the caches as cold as in a pipeline."""
    begun = time.monotonic()
    for done in range(1, _MOST_ROUNDS):
        spent = time.monotonic() - begun
        if spent > _TIMING_SECONDS * (1 if done >= _LEAST_ROUNDS else 5):
            break
        for turn in (_Trial.time_host, _Trial.time_alone, _Trial.time_chained):
            for trial in trials:
                _watch()
                turn(trial)


def run(job: Job) -> None:
    warnings.simplefilter("ignore")
    with open(job.journal, "w", encoding="utf-8") as journal:

        def write(stage: int, found: Replay) -> None:
            print(json.dumps({"stage": stage, **asdict(found)}), file=journal, flush=True)

        bench, header = _start(job.device, job.threads)
        print(json.dumps(header), file=journal, flush=True)
        for column, with_transforms in job.columns.items():
            from codedag_lint.planning.tail_trials import measure

            _watch()
            with suppress(Exception):  # The tail then has no price, and stays.
                times = asdict(measure(column, bench, with_transforms))
                print(json.dumps({"column": column.key, **times}), file=journal, flush=True)
        _watch()
        trials = list(_checked(job, bench, write))
        _time(sorted(trials, key=lambda trial: trial.request.stage))
        for trial in trials:
            write(trial.request.stage, trial.result())
    faulthandler.cancel_dump_traceback_later()
