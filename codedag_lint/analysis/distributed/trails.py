"""Follows a value through a program, forwards or backwards, within a bound."""

import ast
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from codedag_lint.analysis.arguments import passed
from codedag_lint.analysis.calls import CallSite, call_sites, possible_callees
from codedag_lint.analysis.distributed.statements import receiving_call
from codedag_lint.analysis.onward import is_returned, moves
from codedag_lint.analysis.origins import origins
from codedag_lint.analysis.scopes import How, Scope
from codedag_lint.analysis.spots import Spot

_MAX_STEPS = 3_000
_MAX_SOURCES = 200
_MAX_CALLS = 5

#: Where the value goes from a spot, or None to leave that to the ordinary moves.
Carrier = Callable[[Spot], Sequence[Spot] | None]


class Entry(NamedTuple):
    """A call that took the value into a function."""

    call: ast.Call
    scope: Scope
    function: Scope


class Step(NamedTuple):
    spot: Spot
    #: The calls that the value was passed to on the way here, outermost first.
    entered: tuple[Entry, ...] = ()
    #: The calls that it was returned from without having been passed in, innermost first.
    left: tuple[CallSite, ...] = ()


class Trail(NamedTuple):
    steps: list[Step]
    #: The steps at which the value is used, and not merely moved.
    uses: list[Step]
    #: False if the bound was reached.
    complete: bool


def trail(starts: Iterable[Spot], carry: Carrier = lambda _: None) -> Trail:
    """Every spot that a value reaches. A function that was entered returns to that call alone."""
    steps = [Step(start) for start in starts]
    seen = set(steps)
    uses: list[Step] = []
    for step in steps:
        if len(steps) > _MAX_STEPS:
            return Trail(steps, uses, complete=False)
        onward = _next(step, carry)
        if onward is None:
            uses.append(step)
        for each in onward or ():
            if each not in seen and len(each.entered) + len(each.left) <= _MAX_CALLS:
                seen.add(each)
                steps.append(each)
    return Trail(steps, uses, complete=True)


def _next(step: Step, carry: Carrier) -> list[Step] | None:
    spot, entered, left = step
    found = None if spot.binding else carry(spot)
    if found is None and not spot.binding and is_returned(spot):
        if entered and entered[-1].function is spot.scope:
            call, scope, _ = entered[-1]
            return [Step(Spot(call, scope, spot.keys), entered[:-1], left)]
        sites = call_sites(spot.scope)
        return [Step(Spot(*site, spot.keys), (), (*left, site)) for site in sites] or None
    if found is None:
        found = moves(spot, possible_callees)
    if found is None:
        return None
    taker = receiving_call(spot.node, spot.scope)
    return [
        Step(each, (*entered, Entry(taker, spot.scope, each.scope)), left)
        if taker and isinstance(each.node, ast.arg)
        else Step(each, entered, left)
        for each in found
    ]


def arguments_for(parameter: Spot, sites: Sequence[CallSite] | None = None) -> list[Spot]:
    """What the calls of a function, or just `sites`, pass for one of its parameters."""
    binding = parameter.binding
    if binding is None or binding.how is not How.PARAMETER:
        return []
    function = binding.scope
    return [
        Spot(argument, scope, parameter.keys)
        for call, scope in (call_sites(function) if sites is None else sites)
        if (argument := passed(call, function).get(binding.name))
    ]


def history(node: ast.expr, scope: Scope) -> tuple[list[Spot], list[Spot]]:
    """The spots that a value has passed through unchanged, and those of them where it begins."""
    spots = [Spot(node, scope)]
    seen, first = set(spots), []
    for spot in spots:
        within = len(spots) < _MAX_SOURCES
        earlier = (origins(spot).spots or arguments_for(spot)) if within else []
        if not earlier:
            first.append(spot)
        spots += [each for each in dict.fromkeys(earlier) if each not in seen]
        seen.update(earlier)
    return spots, first


def sources(node: ast.expr, scope: Scope) -> list[Spot]:
    return history(node, scope)[1]
