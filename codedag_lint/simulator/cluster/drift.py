"""Finds DDP replicas whose parameters come apart, and are not averaged again."""

from collections import Counter
from collections.abc import Iterator, Sequence

from codedag_lint.simulator.cluster import events
from codedag_lint.simulator.cluster.events import Digest, Excused, Trains, Wrapped
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.outcome import Problem
from codedag_lint.simulator.wording import (
    MAX_GROUPS,
    grouped,
    last_matches,
    named,
    notes_at,
    problem,
)

#: The digests of one moment.
_Row = dict[Member, Digest]
_STEP = (events.BEFORE_STEP, events.AFTER_STEP)


def _differing(row: _Row) -> list[int]:
    """The positions of the parameters that differ."""
    columns = zip(*(digest.checksums for digest in row.values()), strict=False)
    return [index for index, sums in enumerate(columns) if len(set(sums)) > 1]


def _any(row: _Row) -> Digest:
    return next(iter(row.values()))


def _loads(row: _Row) -> int:
    return sum(digest.loads for digest in row.values())


def _rows(wrapped: Wrapped, members: Sequence[Member]) -> list[_Row]:
    """The moments that all have reached, in order."""
    rows: dict[tuple[str, int], _Row] = {}
    steps = Counter[Member]()
    for member in members:
        for event in member.events:
            if isinstance(event, Digest) and event.replica == wrapped.replica:
                rows.setdefault((event.moment, event.number), {})[member] = event
                steps[member] += event.moment == events.AFTER_STEP
    # If a rank has skipped a step, to agree after as many steps is not to agree at one time.
    is_in_step = len(set(steps.values())) == 1
    return [
        row
        for (moment, _), row in rows.items()
        if len(row) == len(members) and (is_in_step or moment not in _STEP or _differing(row))
    ]


def _parting(rows: Sequence[_Row], *, has_trained: bool) -> _Row | None:
    """Replicas that meet again are taken to be averaged on purpose, unless a checkpoint did it."""
    rows = [row for row in rows if _any(row).moment != events.BYPASSED or _differing(row)]
    # Ranks may load at different times, so a load can show only that they agree.
    trained = [row for row in rows if _any(row).moment != events.LOAD]
    first = next(filter(_differing, trained), None)
    if first is None:
        return None
    apart, latest = _differing(first), first
    for row in rows[rows.index(first) :]:
        if _differing(row):
            latest = row
        # A parameter has no checksum while it is frozen.
        elif _loads(row) == _loads(latest) and any(_any(row).checksums[index] for index in apart):
            return None
    if _any(first).moment == events.END and (trained.index(first) > 1 or not has_trained):
        return None  # After training, one rank may well load other weights to evaluate them.
    return first


def _message(wrapped: Wrapped, row: _Row) -> str:
    names = [wrapped.names[index] for index in _differing(row)]
    what = f"`{names[0]}`"
    digest = _any(row)
    if digest.moment == events.BYPASSED:
        return (
            f"The DDP replicas drift apart: the gradient of {what} differs between {named(row)}, "
            "as no forward pass went through the wrapper"
        )
    what += " and other parameters differ" if len(names) > 1 else " differs"
    when = {
        events.BACKWARD: f"at backward pass {digest.number}",
        events.BEFORE_STEP: f"before step {digest.number}",
        events.AFTER_STEP: f"after step {digest.number}",
        events.END: "at the end",
    }[digest.moment]
    message = f"The DDP replicas drift apart: {what} between {named(row)} {when}"
    if digest.moment == events.AFTER_STEP and not any(each.is_averaged for each in row.values()):
        return f"{message}, whose gradients DDP did not average"
    return message


def _describe(wrapped: Wrapped, row: _Row) -> Problem:
    sides = grouped(row, lambda member: row[member].checksums)
    notes = [*notes_at(wrapped.site, "The model is wrapped here")]
    for index, side in enumerate(sides[:MAX_GROUPS]):
        values = "one set of values" if index == 0 else "other values"
        notes += notes_at(row[side[0]].site, named(side, f"has {values} here"))
    site = _any(row).site if _any(row).moment != events.END else wrapped.site
    return problem("replica-drift", _message(wrapped, row), site, notes, last_matches(row))


def problems(world: Sequence[Member]) -> Iterator[Problem]:
    told = [(member, event) for member in world for event in member.events]
    excused = {event.replica for _, event in told if isinstance(event, Excused)}
    has_trained = any(isinstance(event, Trains) for _, event in told)
    made = [(member, event) for member, event in told if isinstance(event, Wrapped)]
    for copies in grouped(made, lambda each: each[1].replica):
        wrapped = copies[0][1]
        if wrapped.replica not in excused:
            rows = _rows(wrapped, [member for member, _ in copies])
            if row := _parting(rows, has_trained=has_trained):
                yield _describe(wrapped, row)
