"""The state of one function's run: its variables, the lanes still running, and their events."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from codedag_lint.analysis.memo import remembered
from codedag_lint.analysis.ranks import worlds
from codedag_lint.analysis.ranks.events import Event, Guard, Kind, Problem, Site
from codedag_lint.analysis.ranks.values import PROVENANCE, Mark, Value, merged
from codedag_lint.analysis.ranks.worlds import ALL, UNSURE
from codedag_lint.analysis.scopes import Scope

Variables = dict[str, Value]

#: Within a test of whether it is this rank's turn, the rank stands for the loop's variable.
TURN = "turn"
_MAX_EVENTS = 200
#: Words of a test that chooses between a distributed job and a single process.
_ABOUT_THE_JOB = ("dist", "ddp", "world", "rank", "environ", "slurm", "multi", "parallel", "gpu")


class Ways(NamedTuple):
    """The lanes on which a test may be true, and those on which it may be false."""

    true: int
    false: int
    test: Site
    marks: Mark

    @property
    def trusting(self) -> bool:
        return self.true != self.false or _is_about_the_job(self.test.node, self.test.scope)


@remembered(False)
def _is_about_the_job(test: ast.expr | ast.stmt, scope: Scope) -> bool:
    text = Site(test, scope).text.lower()
    return any(word in text for word in _ABOUT_THE_JOB)


class State(ABC):
    def __init__(self, scope: Scope, variables: Variables) -> None:
        self.scope = scope
        self.variables = variables
        self.active = ALL
        #: The active lanes that a test on the rank may have sent the other way.
        self.optional = 0
        self.events: list[Event] = []
        self.problems: list[Problem] = []
        #: The tests around the present code that part the ranks, outermost first.
        self.guards: list[Guard] = []
        #: The ways out that some ranks, and not all, may have taken.
        self.exits: list[Guard] = []
        #: The innermost loop or test around the present code that does not part the ranks.
        self.condition: object = None
        #: Whether a test has dealt out the items of the present loop among the ranks.
        self.dealt = False
        #: The roles of the context managers around it.
        self.within: frozenset[str] = frozenset()

    @abstractmethod
    def value(self, node: ast.expr) -> Value: ...

    def site(self, node: ast.expr | ast.stmt) -> Site:
        return Site(node, self.scope)

    def ways(self, test: ast.expr, value: Value | None = None) -> Ways:
        site = self.site(test)
        if value is None and isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            inner = self.ways(test.operand)
            return Ways(inner.false, inner.true, site, inner.marks)
        value, active = (value or self.value(test)).firm, self.active
        if value.lanes is not None:
            true = worlds.mask_of(each is UNSURE or each for each in value.lanes)
            false = worlds.mask_of(each is UNSURE or not each for each in value.lanes)
            return Ways(true & active, false & active, site, value.marks & PROVENANCE)
        # Data may send any rank either way. Let it be the first rank against the rest.
        first = worlds.leaders(active)
        if value.is_true_by_data and active == ALL:
            return Ways(first, active & ~first, site, Mark.VARIES | Mark.GUESS)
        self.dealt |= value.marks == Mark.DEALT
        return Ways(active, active, site, value.marks & Mark.COUNTER)

    def enter(self, ways: Ways, outcome: bool) -> None:
        """Goes one way from a test. `restoring` undoes it."""
        mask, other = (ways.true, ways.false) if outcome else (ways.false, ways.true)
        if worlds.splits(mask, mask | other):
            self.guards = [*self.guards, Guard(ways.test, mask, ways.marks)]
        if mask & other:
            self.condition = (ways.test.node, outcome)
            self.optional |= mask & other if mask != other else 0
        if Mark.COUNTER in ways.marks:
            self.within |= {TURN}
        self.active = mask

    @contextmanager
    def restoring(self) -> Iterator[None]:
        saved = self.active, self.optional, self.guards, self.condition, self.within
        yield
        self.active, self.optional, self.guards, self.condition, self.within = saved

    def _present(self) -> int:
        """The active lanes that no exit may have taken. If all may leave, they do so together."""
        masks = [each.mask for each in self.exits]
        if worlds.is_for_two(masks):
            return self.active
        return self.active & ~worlds.union(masks) or self.active

    def emit(self, event: Event, call: Site | None = None) -> None:
        """Records an event on the lanes that are here. `call` leads to one of another function."""
        here = self._present() if self.exits else self.active
        if not event.mask & here or ("no-sync" in self.within and "backward" in event.operation):
            return
        if len(self.events) >= _MAX_EVENTS and not event.guard and not worlds.splits(here):
            return
        if TURN in self.within:
            event = event._replace(arguments=())
        trail = (call, *event.trail) if call else event.trail
        conditions = (self.condition, *event.conditions) if self.condition else event.conditions
        mask, optional = event.mask & here, event.optional | self.optional
        event = event._replace(trail=trail, mask=mask, optional=optional, conditions=conditions)
        if worlds.splits(here):
            guard = next(iter(self.guards), None) or next(
                (each for each in self.exits if each.mask & ~here), None
            )
            event = event._replace(guard=guard, guarded=trail[0]) if guard else event
        if len(self.events) < _MAX_EVENTS * (2 if event.guard else 1):
            self.events.append(event)
        elif event.guard and self.events[-1].kind is not Kind.OPAQUE:
            self.events.append(event._replace(kind=Kind.OPAQUE, mask=ALL, operation=OVERFLOW))


#: The operation of an opaque event that stands for more events than are recorded.
OVERFLOW = "..."


def met(
    first: Variables, first_mask: int, second: Variables, second_mask: int, ways: Ways
) -> Variables:
    """The variables where two ways from a test meet."""
    if not first_mask or not second_mask:
        return first if first_mask else second
    # Where one way left a name unbound, it may still mean a global.
    result = {n: v if n in first and n in second else v.soft for n, v in (second | first).items()}
    for name, one in first.items():
        other = second.get(name)
        if other is not None and other is not one:
            result[name] = met_value(one, first_mask, other, second_mask, ways)
    return result


def met_value(first: Value, first_mask: int, second: Value, second_mask: int, ways: Ways) -> Value:
    value = merged(first, first_mask, second, second_mask, ways.trusting)
    if Mark.VARIES in ways.marks:
        return _by_data(value, first, second)
    doubt = ways.marks & (Mark.GUESS | Mark.GROUP)
    return _doubted(value, first, second, doubt) if doubt else value


def _doubted(value: Value, first: Value, second: Value, doubt: Mark) -> Value:
    """What a test has left apart is known no better than which ranks went which way."""
    fields = tuple(
        (key, _doubted(each, first.field(key) or each, second.field(key) or each, doubt))
        for key, each in value.fields
    )
    is_new = value.by_rank and value.lanes not in (first.lanes, second.lanes)
    return value._replace(fields=fields).marked(doubt if is_new else Mark.NONE)


def _by_data(value: Value, first: Value, second: Value) -> Value:
    """The lanes of a test on data are made up, so what they left apart only varies."""
    fields = tuple(
        (key, _by_data(each, first.field(key) or each, second.field(key) or each))
        for key, each in value.fields
    )
    value = value._replace(fields=fields)
    if value.by_rank and value.lanes not in (first.lanes, second.lanes):
        value = value._replace(lanes=None, marks=value.marks | Mark.VARIES)
    if worlds.differ(value.shape) and value.shape not in (first.shape, second.shape):
        value = value._replace(shape=None).marked(Mark.RAGGED if value.ragged else Mark.NONE)
    return value._replace(dtype=None) if first.dtype != second.dtype else value
