"""Turns events and mismatches into the entries of a report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from codedag_lint.verify.difference import Difference
from codedag_lint.verify.events import ARGUMENT, Event, Kind, Site
from codedag_lint.verify.recorder import EQUAL, RUNAWAY
from codedag_lint.verify.report import Report, entry, shown
from codedag_lint.verify.runs import Mismatch, Run
from codedag_lint.verify.search import Alone, Found
from codedag_lint.verify.store import Store, Stored


class Failure(NamedTuple):
    """Why a run does not match the golden one."""

    run: Run
    #: None if it did all that the golden run did, and then crashed.
    mismatch: Mismatch | None


class Trials:
    """How the calls of one site did alone."""

    def __init__(self) -> None:
        self.calls = self.wrong = 0
        self.has_untried = False
        #: The first call that was wrong, or else the one with the largest error.
        self.telling: tuple[Event, Difference] | None = None
        self.picture: str | None = None

    def add(self, event: Event) -> None:
        self.calls += event.trial is not None
        self.has_untried |= event.trial is None and not event.reason
        if event.trial in (None, EQUAL):
            return
        found = Difference(**event.trial["difference"])
        self.wrong += found.is_mismatch
        self.telling = min(filter(None, (self.telling, (event, found))), key=_rank)

    @property
    def verdict(self) -> Alone | None:
        if self.telling:
            return Alone.WRONG if self.wrong else Alone.ROUNDS
        return None if self.has_untried else Alone.EQUAL

    def draw(self, report: Report, store: Store) -> None:
        """To be called while the store still has the arrays."""
        if self.telling:
            event = self.telling[0]
            arrays = [store.get(Stored.read(each)) for each in event.trial.get("arrays", ())]
            if len(arrays) == 2 and arrays[0] and arrays[1]:
                self.picture = report.draw(event.site.name, arrays[0], arrays[1])


def _rank(item: tuple[Event, Difference]) -> tuple[Any, ...]:
    """It does not depend on which worker happened to be ahead."""
    event, found = item
    error = 0 if found.is_mismatch else -(found.max_abs_error or 0)
    loader = [int(each) for each in event.process.split(".") if each]
    if event.worker is not None and loader:
        loader[-1] -= event.worker  # The workers of one epoch are started one after another.
    return not found.is_mismatch, error, loader, event.call, event.worker or 0


def trials_of(events: Iterable[Event]) -> dict[Site, Trials]:
    """In the order of each site's first call."""
    found: dict[Site, Trials] = {}
    for event in events:
        if event.site.is_operation:
            found.setdefault(event.site, Trials()).add(event)
    return found


def call_counts(events: Sequence[Event]) -> dict[str, Any]:
    """In the form of `CODEDAG_STATS`."""
    counts: dict[str, Any] = {}
    calls = Counter((each.site.name, each.reason) for each in events if each.site.is_operation)
    for (name, reason), number in sorted(calls.items()):
        row = counts.setdefault(name, {"device": 0, "original": 0, "reasons": {}})
        row["original" if reason else "device"] += number
        row["reasons"] |= {reason: number} if reason else {}
    return counts


def site_name(site: Site) -> str:
    subjects = {Kind.BATCH: "a batch", Kind.CHECKPOINT: f"the checkpoint `{site.name}`"}
    place = f" at {shown(site.filename)}:{site.row}" if site.filename else ""
    return subjects.get(Kind(site.kind), site.name) + place


def event_entry(event: Event, found: Difference | None) -> dict[str, Any]:
    site = event.site
    item = entry(site.name, site.filename or None, site.row or None, found or Difference("flow"))
    place = {"call": event.call, "worker": event.worker, "sample": event.sample}
    return item | place | {"what": "call" if site.is_operation else site.kind}


def first_difference(mismatch: Mismatch) -> dict[str, Any]:
    item = event_entry(mismatch.pair.event, mismatch.difference)
    return item if mismatch.difference else item | {"message": flow_message(mismatch)}


def add(report: Report, found: Found[Site, Failure], trials: Trials, is_marked: bool) -> None:
    """Files a site that the search has pinned under `divergences` or `amplifiers`."""
    site, failure = found
    facts = {"approximate": is_marked, "calls": trials.calls, "wrong_calls": trials.wrong}
    if trials.telling and failure is None:
        more = {"confirmed": True, "picture": trials.picture}
        report.divergences.append(event_entry(*trials.telling) | facts | more)
        return
    mismatch = failure and failure.mismatch
    seen = mismatch and first_difference(mismatch)
    picture = mismatch and mismatch.arrays and report.draw(site.name, *mismatch.arrays)
    there = {"seen_at": seen, "picture": picture}
    if trials.telling:
        report.amplifiers.append(
            event_entry(*trials.telling) | facts | there | {"role": "rounding"}
        )
        # If an argument differs already, what amplified the rounding lies before this call.
        is_call = seen and seen["what"] == "call" and seen["kind"] != "flow"
        if seen and is_call and not seen["part"].startswith(ARGUMENT):
            report.amplifiers.append(seen | {"role": "amplifier"})
        return
    item = event_entry(Event(site), Difference("effect")) | {"call": None}
    own = seen if mismatch and mismatch.difference and mismatch.pair.event.site == site else None
    report.divergences.append((own or item) | facts | there | {"confirmed": False})


def flow_message(mismatch: Mismatch, names: tuple[str, str] = ("golden", "migrated")) -> str:
    def step(name: str, event: Event | None) -> str:
        if event is None:
            return f"the {name} run does not"
        return f"the {name} run reaches {site_name(event.site)} (call {event.call})"

    steps = sorted(zip(names, mismatch.pair, strict=True), key=lambda each: each[1] is None)
    return ", where ".join(step(*each) for each in steps)


def problem(kind: str, message: str, **more: Any) -> dict[str, Any]:
    return {"kind": kind, "message": message, **more}


def run_problem(failure: Failure, golden: Run) -> dict[str, Any] | None:
    """What happened to a migrated run, if that is more than a wrong value."""
    run, mismatch = failure
    if run.code == RUNAWAY:
        message = "the migrated run makes far more calls than the golden run, and was stopped"
        return problem("control-flow", f"The control flow diverges: {message}.")
    if run.code:
        message = f"The migrated run crashed with exit code {run.code}, and the golden run did not."
        return problem("crash", message, stderr=run.errors)
    if mismatch is None or mismatch.difference:
        return None
    sides = ("golden", mismatch.pair.actual, golden), ("migrated", mismatch.pair.golden, run)
    for side, event, other in sides:
        is_checkpoint = event is not None and event.site.kind == Kind.CHECKPOINT
        if event and is_checkpoint and all(each.site != event.site for each in other.events):
            message = f"{site_name(event.site)} is missing from the {side} run"
            return problem("missing-checkpoint", f"The control flow diverges: {message}.")
    return problem("control-flow", f"The control flow diverges: {flow_message(mismatch)}.")
