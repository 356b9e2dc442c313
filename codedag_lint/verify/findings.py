"""Turns events and mismatches into the entries of a report."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from codedag_lint.reporting.terminal import counted
from codedag_lint.verify.alignment import Pair
from codedag_lint.verify.difference import Difference
from codedag_lint.verify.events import ARGUMENT, Event, Kind, Lane, Site
from codedag_lint.verify.job import RUNAWAY
from codedag_lint.verify.leaving_out import LeftOut
from codedag_lint.verify.matching import Failure, Mismatch
from codedag_lint.verify.report import Report, entry, shown
from codedag_lint.verify.runs import Run
from codedag_lint.verify.search import Found
from codedag_lint.verify.verdicts import Trials

_CALLS = (Kind.PLANNED, Kind.REWRITTEN)
_MAX_NAMED = 3


def call_counts(events: Sequence[Event]) -> dict[str, Any]:
    """In the form of `CODEDAG_STATS`."""
    counts: dict[str, Any] = {}
    kinds = (*_CALLS, Kind.FINISHED)
    calls = Counter((each.site.name, each.reason) for each in events if each.site.kind in kinds)
    for (name, reason), number in sorted(calls.items()):
        row = counts.setdefault(name, {"device": 0, "original": 0, "reasons": {}})
        row["original" if reason else "device"] += number
        row["reasons"] |= {reason: number} if reason else {}
    return counts


def empty_checkpoints(events: Sequence[Event]) -> list[str]:
    """A warning for each that never had anything to compare."""
    marked = [each for each in events if each.site.kind == Kind.CHECKPOINT]
    # One that is unpaired is not read.
    full = {each.site for each in marked if each.values or each.lane == Lane.UNPAIRED}
    return [
        f"Nothing is compared of {site_name(site)}: it holds no array, number or text."
        for site in dict.fromkeys(each.site for each in marked if each.site not in full)
    ]


def not_compared(left_out: LeftOut, events: Sequence[Event]) -> list[str]:
    """A warning for each site whose saves are left out, whole or in part."""
    labels: dict[Site, set[str]] = defaultdict(set)
    for event in events:
        if event.site.kind == Kind.SAVED and event.site not in left_out.sites:
            labels[event.site].update(event.values)
    warnings = [
        f"What {site_name(site)} saves is not compared: it does not save as often in each golden "
        "run, as with a cache or a timer."
        for site in sorted(left_out.sites)
    ]
    for site, held in labels.items():
        if lost := sorted(left_out.labels.get(site, ())):
            named = ", ".join(lost[:_MAX_NAMED]) + ", ..." * (len(lost) > _MAX_NAMED)
            share = f"{len(lost)} of {counted(len(held.union(lost)), 'value')}"
            warnings.append(
                f"What {site_name(site)} saves{f' as {named}' * bool(named)} is not deterministic, "
                f"or is a measurement, and is not compared ({share})."
            )
        elif not held:
            warnings.append(f"What {site_name(site)} saves holds no array, number or text.")
    return warnings


def site_name(site: Site) -> str:
    subjects = {Kind.BATCH: "a batch", Kind.CHECKPOINT: f"the checkpoint `{site.name}`"}
    subjects[Kind.TAIL] = "the tail"
    place = f" at {shown(site.filename)}:{site.row}" if site.filename else ""
    return subjects.get(Kind(site.kind), site.name) + place


def event_entry(event: Event, found: Difference | None) -> dict[str, Any]:
    site = event.site
    item = entry(site.name, site.filename or None, site.row or None, found or Difference("flow"))
    place = {"call": event.call, "worker": event.worker, "sample": event.sample}
    return item | place | {"what": "call" if site.kind in _CALLS else site.kind}


def first_difference(mismatch: Mismatch) -> dict[str, Any]:
    item = event_entry(mismatch.pair.event, mismatch.difference)
    return item if mismatch.difference else item | {"message": flow_message(mismatch.pair)}


def add(
    report: Report, found: Found[Site, Failure], trials: Trials | None, is_marked: bool
) -> None:
    """Files a site that the search has pinned under `divergences` or `amplifiers`."""
    site, failure = found
    trials = trials or Trials()
    facts = {"approximate": is_marked, "calls": trials.calls, "wrong_calls": trials.wrong}
    if trials.telling and trials.telling[1].is_mismatch:
        picture = trials.arrays and report.draw(site.name, *trials.arrays)
        more = {"confirmed": True, "seen_at": None, "picture": picture}
        more["within_parity"] = (trials.telling[0].trial or {}).get("is_faithful", False)
        report.divergences.append(event_entry(*trials.telling) | facts | more)
        return
    mismatch = failure and failure.mismatch
    seen = mismatch and first_difference(mismatch)
    picture = mismatch and mismatch.arrays and report.draw(site.name, *mismatch.arrays)
    there = {"seen_at": seen, "picture": picture}
    if trials.telling:
        item = event_entry(*trials.telling) | facts | there
        if is_marked and not trials.telling[0].trial["is_rounding"]:
            report.divergences.append(item | {"confirmed": False})
        else:
            report.amplifiers.append(item | {"role": "rounding"})
        # If an argument differs already, what amplified the rounding lies before this call.
        is_call = seen and seen["what"] == "call" and seen["kind"] != "flow"
        if seen and is_call and not seen["part"].startswith(ARGUMENT):
            report.amplifiers.append(seen | {"role": "amplifier"})
        return
    item = event_entry(Event(site), Difference("effect")) | {"call": None}
    own = seen if mismatch and mismatch.difference and mismatch.pair.event.site == site else None
    report.divergences.append((own or item) | facts | there | {"confirmed": False})


def add_unexplained(report: Report, failure: Failure) -> None:
    """A checkpoint or a batch may stand for the cause. A call that only inherits it may not."""
    message, mismatch = "The result differs even with every migrated call pinned", failure.mismatch
    if mismatch:
        site = mismatch.pair.event.site
        message += f", first at {site_name(site)}"
        if mismatch.difference and not site.is_operation:
            picture = mismatch.arrays and report.draw(site.name, *mismatch.arrays)
            report.divergences.append(first_difference(mismatch) | {"picture": picture})
    report.problems.append(problem("unexplained", f"{message}."))


def flow_message(pair: Pair, names: tuple[str, str] = ("golden", "migrated")) -> str:
    def step(name: str, event: Event | None) -> str:
        if event is None:
            return f"the {name} run does not"
        return f"the {name} run reaches {site_name(event.site)} (call {event.call})"

    steps = sorted(zip(names, pair, strict=True), key=lambda each: each[1] is None)
    return ", where ".join(step(*each) for each in steps)


def problem(kind: str, message: str, **more: Any) -> dict[str, Any]:
    return {"kind": kind, "message": message, **more}


def hang(run: Run, name: str) -> dict[str, Any]:
    last = next((each for each in reversed(run.events) if each.site.kind != Kind.WRITTEN), None)
    where = f", after call {last.call} of {site_name(last.site)}" if last else ""
    message = (
        f"The {name} run was stopped: it made no call for {run.job.patience:g} s{where}. "
        "If it is only slow, raise --timeout."
    )
    return problem("timeout", message)


def run_problem(failure: Failure, golden: Run) -> dict[str, Any] | None:
    """What happened to a migrated run, if that is more than a wrong value."""
    run, _, parting = failure
    if run.has_hung:
        return hang(run, "migrated")
    if run.code == RUNAWAY:
        message = "the migrated run makes far more calls than the golden run, and was stopped"
        return problem("control-flow", f"The control flow diverges: {message}.")
    if run.code:
        message = f"The migrated run crashed with exit code {run.code}, and the golden run did not."
        return problem("crash", message, stderr=run.errors)
    if parting is None:
        return None
    sides = ("golden", parting.actual, golden), ("migrated", parting.golden, run)
    for side, event, other in sides:
        is_checkpoint = event is not None and event.site.kind == Kind.CHECKPOINT
        if event and is_checkpoint and all(each.site != event.site for each in other.events):
            message = f"{site_name(event.site)} is missing from the {side} run"
            return problem("missing-checkpoint", f"The control flow diverges: {message}.")
    return problem("control-flow", f"The control flow diverges: {flow_message(parting)}.")
