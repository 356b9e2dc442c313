"""From the state in which a run ended to its problems. A cause is told, and not what follows."""

from collections.abc import Iterator, Sequence

from codedag_lint.reporting.terminal import counted
from codedag_lint.simulator import hangs, mismatches
from codedag_lint.simulator.cluster import verdicts
from codedag_lint.simulator.job import Job
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.messages import Site
from codedag_lint.simulator.outcome import Outcome, Problem
from codedag_lint.simulator.supervision import Stop, Supervisor
from codedag_lint.simulator.wording import (
    MAX_GROUPS,
    grouped,
    last_matches,
    named,
    notes_at,
    problem,
)


def _remarks(members: Sequence[Member], *, all_ended: bool) -> Iterator[Problem]:
    told = [(member, remark) for member in members for remark in member.remarks]
    dropped = {each.site for _, each in told if all_ended and each.rule == "handle-never-waited"}
    for side in grouped(told, lambda each: (each[1][:2], each[1].site.lines[:1])):
        rule, message, site, _, origin = side[0][1]
        if origin not in dropped and (all_ended or rule != "handle-never-waited"):
            ranks = [member for member, _ in side]
            notes = [
                *notes_at(site, named(ranks, "uses it here" if origin else "calls it here")),
                *notes_at(origin, named(ranks, "starts the call here")),
            ]
            yield problem(rule, named(ranks, message), site, notes, last_matches(ranks))


def _crash_site(member: Member) -> Site | None:
    known = (member.ended and member.ended.site, member.stack)
    return next((site for site in known if site and site.lines), None)


def _crashes(members: Sequence[Member], waiting: Sequence[hangs.Waiter]) -> Iterator[Problem]:
    failed = [member for member in members if member.has_failed]
    refused = any(remark.fatal for member in members for remark in member.remarks)
    if refused or any(not member.is_launcher for member in failed):
        failed = [
            member
            for member in failed
            if not member.is_launcher and not any(remark.fatal for remark in member.remarks)
        ]

    def failure(member: Member) -> str:
        return (member.ended and member.ended.failure) or ""

    def kind(member: Member) -> object:
        return _crash_site(member), failure(member).partition(":")[0]

    for side in grouped(failed, kind)[:MAX_GROUPS]:
        first, site = side[0], _crash_site(side[0])
        is_launcher = first.is_launcher and (first.has_spawned or len(members) > 1)
        who = "The launcher fails" if is_launcher else named(side, "fails")
        notes = notes_at(site, f"{who} here")
        if site is None and first.last_call:
            site = first.last_call.site
            notes = notes_at(site, named(side, "makes no call after this one"))
        related = notes, hangs.waiting_notes(waiting), last_matches(side)
        yield problem("rank-crashed", f"{who} with {failure(first)}", site, *related)


def _causes(job: Job, supervisor: Supervisor, stop: Stop, members: list[Member]) -> list[Problem]:
    board = supervisor.switchboard.board
    waiting = hangs.waiters(board, members)
    found = [*_crashes(members, waiting), *map(mismatches.describe, board.mismatches)]
    if stop is Stop.FAULT or _was_cut_short(members):
        return found
    if disputes := list(mismatches.group_disputes(board, is_stuck=stop is Stop.STUCK)):
        return found + disputes
    if stop is Stop.STUCK:
        return [*found, hangs.explain(waiting, members)]
    if stop is Stop.TIMEOUT:
        running = [member for member in members if member.is_live and not member.waits]
        ranks = [member for member in running if not member.is_launcher]
        stalled = [member for member in ranks if member.last_call] or ranks or running
        return [*found, *hangs.stalls(stalled, waiting, job.timeout)]
    return [*found, *hangs.unanswered(board, members)]


def _was_cut_short(members: Sequence[Member]) -> bool:
    return any(member.has_stopped for member in members)


def _notes(job: Job, supervisor: Supervisor, members: Sequence[Member], ran: bool) -> Iterator[str]:
    ranks = {member.label for member in members if member.last_call}
    program = next((member.program for member in members if member.program), "")
    if program and not ranks and not any(member.remarks for member in members):
        yield (
            f"`{job.script.name}` runs `{program}` as another program, which is not simulated, so "
            "nothing was checked. Give --simulate the script that calls `init_process_group`."
        )
    elif ran and not ranks and not any(member.has_asked for member in members):
        yield (
            f"`{job.script.name}` never uses torch.distributed: no rank called "
            "`init_process_group`, so there was nothing to check."
        )
    if supervisor.is_launcher and ran and ranks and len(ranks) != job.cluster.ranks:
        yield (
            f"The script starts its own ranks: {len(ranks)} of them, "
            f"and not the {job.cluster.ranks} of --ranks."
        )
    if _was_cut_short(members):
        yield f"Stopped after {counted(job.max_steps or 0, 'step')}, as --max-steps asks."


def conclude(job: Job, supervisor: Supervisor, stop: Stop, now: float) -> Outcome:
    members = sorted(supervisor.members, key=lambda member: member.label)
    is_complete = stop is Stop.FINISHED or (_was_cut_short(members) and stop is not Stop.FAULT)
    all_ended = stop is Stop.FINISHED and not _was_cut_short(members)
    problems = [
        *_causes(job, supervisor, stop, members),
        *_remarks(members, all_ended=all_ended),
        *verdicts.problems(job.cluster, members),
    ]
    backend = "lockstep" if job.solo is None else "fake"
    ranks = job.cluster.ranks
    if supervisor.is_launcher:
        ranks = len({member.label for member in members if member.last_call})
    summary = supervisor.switchboard.ledger.summary(ranks, job.cluster.nodes, backend, now)
    notes = list(_notes(job, supervisor, members, is_complete))
    return Outcome(problems, summary, notes, any(m.has_failed for m in members), is_complete)
