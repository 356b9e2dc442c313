"""Tells a decision in the terms of the report."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codedag_lint.planning.advice import about_workers, advice
from codedag_lint.planning.choices import Choice, Move
from codedag_lint.planning.cuts import BATCHED, PARTLY_BATCHED, Cut
from codedag_lint.planning.planner import Decision
from codedag_lint.planning.pools import repeated_waits
from codedag_lint.planning.prices import uses_accelerator
from codedag_lint.planning.replays import DIFFERS
from codedag_lint.planning.sites import ENHANCER, FETCHING, Site
from codedag_lint.planning.sources import file_of
from codedag_lint.planning.tails import path_of
from codedag_lint.planning.times import remainder, set_up, slow_functions, warm
from codedag_lint.reporting.report import shown_path
from codedag_lint.reporting.runtime_summary import Batched, Gain, Moved, Route, Summary, Wait, Work
from codedag_lint.reporting.terminal import counted
from codedag_lint.reporting.units import duration
from codedag_lint.tracing.loaders import FETCH
from codedag_lint.tracing.trace import Stage

_OWN_TIME = "this is its time outside array calls: Python, I/O or waiting"
#: A wait for a pool is mentioned from this share of the run.
_NOTICEABLE = 0.05


def _where(stages: list[Stage]) -> str:
    kinds = {stage.process for stage in stages}
    return "main" if kinds == {"main"} else "both" if "main" in kinds else "workers"


def _leader(site: Site, sites: list[Site]) -> Site:
    """`enhance` shares the fate of the enhancer that was made last before it."""
    if not (site.name.startswith(ENHANCER) and site.name.endswith(".enhance")):
        return site
    made = [e for e in sites if e.name.startswith(ENHANCER) and e.spec and e.spec.kernel]
    before = [e for e in made if e.path == site.path and e.row <= site.end_row]
    return before[-1] if before else site


def _work(
    site: Site,
    planned: dict[Site, Move],
    patched: dict[Site, Move],
    once: set[int],
    decision: Decision,
) -> Work:
    def fate(moves: dict[Site, Move], choice: Choice) -> tuple[str | None, str | None]:
        return (
            (moves[leader].device, None) if leader in moves else (None, choice.reasons.get(leader))
        )

    stages, leader = site.stages, _leader(site, decision.sites)
    seconds = sum(warm(stage) for stage in stages if stage.id not in once)
    return Work(
        site.name,
        shown_path(site.path, Path.cwd()),
        site.row,
        stages[0].text,
        _where(stages),
        sum(stage.calls for stage in stages),
        seconds,
        max(sum(stage.own_seconds for stage in stages) - seconds, 0),
        *fate(planned, decision.calls),
        *fate(patched, decision.chains),
        site.stays in (BATCHED, PARTLY_BATCHED),
        is_function=stages[0].kind == "function",
    )


def _unmovable(decision: Decision) -> Iterator[Site]:
    """Work at no site. A loader's own time is work without workers, and waiting with them."""
    trace = decision.trace
    alone = {loader.stage for loader in trace.loaders if not loader.workers}
    for stage in (each for each in trace.stages if each.id in alone):
        yield Site(FETCH, file_of(stage.filename, trace), [stage], stays=FETCHING)
    for stages in slow_functions(trace):
        yield Site(stages[0].name, file_of(stages[0].filename, trace), stages, stays=_OWN_TIME)


def _moved(move: Move, decision: Decision) -> Moved:
    moving = {stage.id for stage in move.stages}
    # An inner call runs before the one around it.
    ordered = sorted(move.sites, key=lambda site: (site.end_row, site.stages[0].end_column))
    return Moved(
        [site.name for site in ordered],
        shown_path(move.sites[0].path, Path.cwd()),
        move.sites[0].row,
        move.device,
        max(sum(e.calls for e in site.stages if e.id in moving) for site in move.sites),
        move.before,
        move.after,
        approximate=any(site.flag == "approximate" for site in move.sites),
        replayed=decision.judge.is_replayed(move),
    )


def _route(choice: Choice, decision: Decision) -> Route:
    moves = sorted(choice.moves, key=lambda move: -abs(move.gain))
    saved, start = sum(move.gain for move in moves), decision.judge.start if moves else 0.0
    warming = sum(move.one_off for move in moves)
    gain = Gain(
        decision.plan.costs or "",
        sum(move.before for move in moves),
        sum(move.after for move in moves),
        start,
        warming,
        (start + warming) / saved if saved > 0 else None,
        round(sum(move.uploaded for move in moves)),
        round(sum(move.downloaded for move in moves)),
    )
    return Route([_moved(move, decision) for move in moves], gain)


def _batched(cut: Cut) -> Batched:
    conversions = cut.traced.conversions
    return Batched(
        cut.traced.tails[0].dataset,
        shown_path(path_of(cut.first.scope), Path.cwd()),
        cut.first.node.lineno,
        cut.first.label,
        cut.images,
        max(loader.workers for loader in cut.traced.loaders),
        cut.on_device,
        "estimated" if cut.on_device else "measured",
        sum(cut.before),
        sum(cut.after),
        cut.saved,
        sum(each.images * each.column.size * each.column.width for each in conversions),
        sum(each.images * each.column.size for each in conversions),
        cut.stays or cut.no_plan or None,
        cut.stays or cut.no_patch or None,
    )


def _waits(decision: Decision) -> Iterator[Wait]:
    stages = {stage.id: stage for stage in decision.trace.stages}
    for loader in decision.trace.loaders:
        stage = stages[loader.stage]
        filename = shown_path(file_of(stage.filename, decision.trace), Path.cwd())
        loop = max(loader.loop_seconds, stage.total_seconds)
        figures = loader.workers, loader.batches, stage.total_seconds, loop
        yield Wait(filename, stage.row, *figures, loader.dataset, loader.start_seconds)


def _basis(decision: Decision) -> str:
    prices, device = decision.judge.prices, decision.goal.device
    if decision.replays is None:
        return "No call was replayed."
    if prices.measured and decision.plan.costs != "measured":
        return (
            f"Sampled calls were replayed on {device}, but not all that move. The others are "
            "assumed to take what they take now, so the times are estimated."
        )
    if prices.measured:
        return f"Times on {device} are measured, by replaying sampled calls."
    source = "the profile of" if prices.profile.measured else "a model of"
    return (
        f"No call was replayed on {device}, so its times are estimated from {source} "
        f"{prices.profile.name}. Parity was checked on {decision.replays.device}."
    )


def _notes(decision: Decision) -> Iterator[str]:
    yield from decision.trace.notes
    moves = [*decision.calls.moves, *decision.chains.moves]
    prices, replays, goal = decision.judge.prices, decision.replays, decision.goal
    for site in decision.sites:
        if any(prices.replay(site, stage).problem == DIFFERS for stage in site.stages):
            place = f"{shown_path(site.path, Path.cwd())}:{site.row}"
            yield f"`{site.name}` at {place} stays, because {DIFFERS}."
    if uses_accelerator(decision.trace):
        yield "torch queues its work on a device, so that time shows at the next call that waits."
    if not prices.is_cpu and any(e.process == "spawned" for move in moves for e in move.stages):
        yield "Each spawned worker starts the device anew, and takes some of its memory."
    if moves and goal.gpus > 1 and not prices.is_cpu:
        yield "Calls take turns on the devices, so more of them add memory and not speed."
    if replays and prices.measured and not prices.is_cpu and replays.device_count < goal.gpus:
        yield f"The machine that was measured has only {counted(replays.device_count, 'device')}."
    if moves and os.environ.get("CODEDAG_DEVICE"):
        yield "CODEDAG_DEVICE is set, and overrides the devices of the plan and of the patch."


def _pool_waits(decision: Decision, waiting: set[int]) -> Iterator[str]:
    for site in (each for each in decision.sites if each.stages[0].id in waiting):
        seconds = sum(stage.own_seconds for stage in site.stages)
        if seconds > decision.trace.seconds * _NOTICEABLE:
            yield (
                f"`{site.name}` at {shown_path(site.path, Path.cwd())}:{site.row} waited "
                f"{duration(seconds)} for workers. Only the work of your functions there is listed."
            )


def summarise(decision: Decision) -> Summary:
    """Its `files` and `next` are left to whoever writes the files."""
    planned, patched, trace = decision.calls.sites, decision.chains.sites, decision.trace
    once, waiting = set_up(trace), repeated_waits(trace)
    sites = [site for site in decision.sites if site.stages[0].id not in waiting]
    work = [_work(site, planned, patched, once, decision) for site in sites]
    others = list(_unmovable(decision))
    work += (
        replace(
            _work(site, {}, {}, once, decision), plan_reason=site.stays, patch_reason=site.stays
        )
        for site in others
    )
    work.sort(key=lambda each: -each.seconds)
    waits = list(_waits(decision))
    verdict = advice(work, waits, decision)
    listed = [stage for site in (*sites, *others) for stage in site.stages]
    return Summary(
        command=trace.command,
        exit_code=trace.exit_code,
        partial=trace.partial,
        rank=trace.rank,
        seconds=trace.seconds,
        other_seconds=remainder(trace, listed),
        device=decision.goal.device,
        costs=decision.plan.costs or "",
        basis=_basis(decision),
        advice=verdict,
        loaders=waits,
        stages=work,
        plan=_route(decision.calls, decision),
        patch=_route(decision.chains, decision),
        tails=list(map(_batched, decision.cuts)),
        notes=[
            *about_workers(waits if verdict else []),
            *_notes(decision),
            *_pool_waits(decision, waiting),
        ],
    )
