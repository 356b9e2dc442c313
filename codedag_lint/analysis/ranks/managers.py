"""Runs `with` statements: what a context manager does before its block, and after it."""

import ast
from abc import abstractmethod
from collections.abc import Sequence

from codedag_lint.analysis import names
from codedag_lint.analysis.ranks import implicit, syntax, worlds
from codedag_lint.analysis.ranks.calls import Calls
from codedag_lint.analysis.ranks.events import Event, Guard, Kind
from codedag_lint.analysis.ranks.matching import settle
from codedag_lint.analysis.ranks.things import Function, Given, Manager, Object
from codedag_lint.analysis.ranks.values import UNKNOWN, Mark, Value
from codedag_lint.analysis.scopes import Scope


class Managers(Calls):
    @abstractmethod
    def block(self, body: Sequence[ast.stmt]) -> None: ...

    def pair(self, start: int) -> None:
        """Pairs the events from `start` on, if between them they leave no rank out."""
        if any(each.guard for each in self.events[start:]):
            events, problems, whole = settle(self.events[start:])
            if whole:
                self.events[start:] = events
                self.problems += problems

    def managed(self, node: ast.With | ast.AsyncWith, items: list[ast.withitem]) -> None:
        if not items:
            self.block(node.body)
            return
        start, item, outer = len(self.events), items[0], self.within
        value, site = self.value(item.context_expr), self.site(item.context_expr)
        thing, entered = value.thing, UNKNOWN
        before, after = _halves(thing.events) if isinstance(thing, Manager) else ([], [])
        if isinstance(thing, Manager):
            self.within |= {thing.role}
            if thing.role.endswith("first"):
                before, after = self._taking_turns(item.context_expr, thing.role)
        for pushed in syntax.entered_on(item.optional_vars, node, self.scope):
            if isinstance(manager := self.held(pushed).thing, Manager):
                self.within |= {manager.role}
        for event in before:
            self.emit(event, site)
        if isinstance(thing, Object):
            entered = self._special(value, "__enter__", item.context_expr)
        if item.optional_vars:
            self.assign(item.optional_vars, entered)
        active, exits = self.active, len(self.exits)
        self.managed(node, items[1:])
        # The manager ends on every lane that entered it, however the block was left.
        inside, self.active, self.within = self.active, active, outer
        self.exits, later = self.exits[:exits], self.exits[exits:]
        for event in after:
            self.emit(event, site)
        if isinstance(thing, Object):
            self._special(value, "__exit__", item.context_expr)
        self.active, self.exits = inside, self.exits + later
        self.pair(start)

    def _taking_turns(self, node: ast.expr, role: str) -> tuple[list[Event], list[Event]]:
        """The barriers by which a library lets some ranks run a block first."""
        first = worlds.mask_of(implicit.NUMBERS[role.replace("first", "main")].lanes or ())
        site = self.site(node)
        waiting, leading = (
            Event(Kind.COLLECTIVE, "barrier", (), mask=mask, guard=Guard(site, mask, Mark.NONE))
            for mask in (worlds.ALL & ~first, first)
        )
        return [waiting], [leading]

    def _special(self, manager: Value, name: str, node: ast.expr) -> Value:
        cls = manager.thing.cls
        for method in names.member(cls, name, self.scope.module)[-1:] if cls else ():
            if isinstance(method, Scope) and method.is_function:
                return self.invoke(Function(method, manager), Given(complete=False), node, False)
        return UNKNOWN


def _halves(events: tuple[Event, ...]) -> tuple[list[Event], list[Event]]:
    """A generator's events before its `yield`, and those after it."""
    before, after, inside = [], [], 0
    for event in events:
        if event.kind is Kind.YIELD:
            inside |= event.mask
            continue
        if event.mask & ~inside:
            before.append(event._replace(mask=event.mask & ~inside))
        if event.mask & inside:
            after.append(event._replace(mask=event.mask & inside))
    return before, after
