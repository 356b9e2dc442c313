"""Describes calls that met and do not agree."""

from collections.abc import Iterator, Sequence

from codedag_lint.reporting.simulation import rank_list
from codedag_lint.reporting.terminal import counted
from codedag_lint.simulator.matching import Board, Mismatch
from codedag_lint.simulator.members import Member, Posted
from codedag_lint.simulator.messages import Call, Made, Spec
from codedag_lint.simulator.outcome import Problem
from codedag_lint.simulator.wording import (
    MAX_GROUPS,
    called,
    grouped,
    joined,
    last_matches,
    named,
    notes_at,
    precedence,
    problem,
)


def _tensor(spec: Spec, what: str) -> str:
    return spec.dtype if what == "dtype" else f"shape {spec.shape}"


def _argument(what: str, call: Call) -> str:
    """What a rank does, as a phrase in the singular."""
    match what:
        case "operation":
            return f"calls {called(call)}"
        case "root":
            return f"names rank {call.group.members[call.root or 0]} as the root"
        case "reduce op":
            return f"uses `{call.reduce_op}`"
        case "port":
            return f"uses port {call.tag}" if call.tag else "uses a store of another kind"
        case "rank":
            return f"joins as rank {call.position}"
        case "count":
            return f"passes {counted(len(call.gives or call.takes), 'tensor')}"
    specs = call.gives or call.takes
    shown = list(dict.fromkeys(_tensor(spec, what) for spec in specs))
    return f"passes {' and '.join(shown[:3])}{' and more' * (len(shown) > 3)}"


def _members(calls: Sequence[Posted]) -> list[Member]:
    return [each.member for each in calls]


def describe(mismatch: Mismatch) -> Problem:
    (what, pieces), calls = mismatch
    sides = grouped(calls, lambda each: _argument(what, each.call))
    if what == "operation":
        odd = min((each.call for each in calls), key=precedence)
    else:
        odd = min(reversed(sides), key=len)[0].call
    told = joined(
        [named(_members(side), _argument(what, side[0].call)) for side in sides], ", but "
    )
    rule, message = "mismatched-arguments", f"Ranks disagree in {called(odd)}: {told}"
    if what == "operation":
        rule, message = "mismatched-operation", told
    elif what == "rank":
        message = f"Two processes join as rank {odd.position}: those started as "
        message += named(_members(calls))
    elif what == "count":
        rule = "mismatched-tensors"
    elif pieces:
        rule = "mismatched-tensors"
        giver, given, taker, taken = pieces
        if len(sides) == 1 or odd.operation in ("all_to_all", "scatter", "send", "recv"):
            odd = calls[taker].call
            message = (
                f"{named([calls[giver].member], 'sends')} {_tensor(given, what)}, but "
                f"{named([calls[taker].member], 'expects')} {_tensor(taken, what)} in {called(odd)}"
            )
    places = grouped(calls, lambda each: (each.call.site, _argument(what, each.call)))
    notes = (
        notes_at(same[0].call.site, named(_members(same), _argument(what, same[0].call)))
        for same in places[:MAX_GROUPS]
    )
    return problem(rule, message, odd.site, *notes, last_matches(_members(calls)))


def _making(side: Sequence[tuple[Member, Made]]) -> str:
    members = side[0][1].group.members
    return named((member for member, _ in side), f"makes a group of [{rank_list(members)}]")


def group_disputes(board: Board, *, is_stuck: bool) -> Iterator[Problem]:
    """The first `new_group` on which the ranks differ. Groups are named by their count.

    A run that has finished is in danger only if two groups of several ranks have shared a name.
    """
    for (_, name), calls in board.made.items():
        sides = grouped(calls, lambda each: each[1].group)
        real = [
            side
            for side in sides
            if len(side[0][1].group.members) > 1
            and any(member.label in made.group.members for member, made in side)
        ]
        alone = all(len(side[0][1].group.members) == 1 for side in sides)
        if len(real) > 1 or (is_stuck and len(sides) > 1 and not alone):
            odd = min(sides, key=lambda side: (len(side[0][1].group.members), len(side)))
            told = joined(list(map(_making, sides)), ", but ")
            message = f"Ranks disagree in call {name} of `new_group`, which all must make: {told}"
            notes = (notes_at(side[0][1].site, _making(side)) for side in sides[:MAX_GROUPS])
            members = [member for member, _ in calls]
            yield problem(
                "mismatched-arguments", message, odd[0][1].site, *notes, last_matches(members)
            )
            return
