"""Runs a function's statements on all lanes at once."""

import ast
from collections.abc import Sequence

from codedag_lint.analysis import trees
from codedag_lint.analysis.ranks import diagnosis, operators, syntax, worlds
from codedag_lint.analysis.ranks.events import Guard, Kind
from codedag_lint.analysis.ranks.managers import Managers
from codedag_lint.analysis.ranks.state import Variables, Ways, met, met_value
from codedag_lint.analysis.ranks.values import UNKNOWN, VARYING, Mark, Value, computed
from codedag_lint.analysis.scopes import Scope

_MAX_REPEATED_DEPTH = 3


class Statements(Managers):
    def __init__(self, scope: Scope, variables: Variables) -> None:
        super().__init__(scope, variables)
        self.ran = {scope}
        #: What has been returned so far, on which lanes, and the variables at that point.
        self.result, self.returned = UNKNOWN, 0
        self.final: Variables = {}
        self._last_test: Ways | None = None
        #: The variables at each `break` and `continue` of the present loop, and the lanes there.
        self._jumps: list[tuple[Variables, int]] = []
        self._loop_depth = 0
        #: How many events there were when the present turn began.
        self._turn_start = 0

    def block(self, body: Sequence[ast.stmt]) -> None:
        for statement in body:
            if not self.active:
                return
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, _, value) if value:
                self.assign(target, self.value(value))
            case ast.AugAssign(target, op, value):
                old = self.held(target)
                new = operators.binary(op, old, self.value(value))
                new = self.padded(target, op, new)
                in_place = old.shape is not None and worlds.splits(self.active)
                self.assign(target, new.marked(Mark.VARIES) if in_place else new)
            case ast.Delete([ast.Subscript(owner, ast.Slice())]):
                self.update(owner, self.held(owner).evened)
            case ast.If() | ast.Match():
                self._choice(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.With() | ast.AsyncWith():
                self.managed(node, node.items)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.Return(value):
                self.finish(self.value(value) if value else Value((None,) * worlds.COUNT))
                self.leave(node)
            case ast.Continue() if self._only_tries_again(node):
                pass  # These ranks come this way again, and go on from here.
            case ast.Break() | ast.Continue():
                self._jumps.append((dict(self.variables), self.active))
                self.leave(node)
            case ast.Raise():
                # An exception ends the whole job, so it leaves no rank waiting.
                self.active = self.active if self.guards else 0
            case ast.Assert(test):
                self.value(test)
            case ast.Import() | ast.ImportFrom() | ast.FunctionDef() | ast.ClassDef():
                for name in syntax.bound_names(node):
                    self.variables.pop(name, None)

    def _only_tries_again(self, node: ast.Continue) -> bool:
        is_on_data = bool(self.guards) and self.guards[0].on_data
        is_silent = len(self.events) == self._turn_start
        return is_on_data and is_silent and syntax.is_retry(node, self.scope)

    def finish(self, result: Value) -> None:
        ways = self._last_test
        if self.returned and ways:
            if self.guards:
                ways = ways._replace(marks=self.guards[0].marks)
            elif self.exits:
                ways = ways._replace(marks=self.exits[0].marks)
            self.result = met_value(self.result, self.returned, result, self.active, ways)
            self.final = met(self.final, self.returned, self.variables, self.active, ways)
        else:
            self.result = UNKNOWN if self.returned else result
            self.final = dict(self.variables)
        self.returned |= self.active

    def leave(self, node: ast.expr | ast.stmt) -> None:
        if self.guards:
            self.exits.append(self.guards[0]._replace(mask=self.active, exit=self.site(node)))
        self.active = 0

    def _choice(self, node: ast.If | ast.Match) -> None:
        start, arms = len(self.events), []
        subject = self.value(node.subject) if isinstance(node, ast.Match) else UNKNOWN
        with self.restoring():
            for test, pattern, body in syntax.branches(node):
                if test is None or not self.active:
                    self.block(body)
                    break
                ways = self.ways(test, self._matches(subject, pattern) if pattern else None)
                before = self.variables
                with self.restoring():
                    self.variables, self._last_test = dict(before), ways
                    self.enter(ways, True)
                    self.block(body)
                    arms.append((ways, self.variables, self.active))
                self.variables, self._last_test = before, ways
                self.enter(ways, False)
            variables, active = self.variables, self.active
        for ways, own, mask in reversed(arms):
            variables, active = met(own, mask, variables, active, ways), mask | active
        self.variables, self.active = variables, active
        self.pair(start)

    def _matches(self, subject: Value, case: ast.match_case) -> Value:
        pattern = case.pattern
        options = pattern.patterns if isinstance(pattern, ast.MatchOr) else [pattern]
        tests = []
        for option in options:
            if isinstance(option, ast.MatchValue):
                tests.append(operators.compared(ast.Eq(), subject, self.value(option.value)))
            elif isinstance(option, ast.MatchSingleton):
                tests.append(computed(lambda each, to=option.value: each is to, subject))
            elif isinstance(option, ast.MatchAs) and option.pattern is None:
                tests.append(Value((True,) * worlds.COUNT))
            else:
                tests.append(UNKNOWN)
        matched = operators.combined(ast.Or(), tests)
        return (
            operators.combined(ast.And(), [matched, self.value(case.guard)])
            if case.guard
            else matched
        )

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        items = UNKNOWN if isinstance(node, ast.While) else self.iterated(self.value(node.iter))
        for name in syntax.assigned_in(self.scope).get(node, ()):
            if name in self.variables:
                self.variables[name] = self.variables[name].soft
        events, problems, exits = len(self.events), len(self.problems), len(self.exits)
        jumps, before = self._jumps, dict(self.variables)
        self._loop_depth += 1
        dealt, self.dealt = self.dealt, False
        ways = self._turn(node, items)
        # A second turn shows what the first leaves to the next: ranks gone, and values apart.
        self.exits[exits:] = [e for e in self.exits[exits:] if not _is(e, ast.Continue)]
        apart = any(v.is_apart and not before.get(n, v).is_apart for n, v in self.variables.items())
        if (self.exits[exits:] or apart) and self._loop_depth <= _MAX_REPEATED_DEPTH:
            del self.events[events:], self.problems[problems:]
            ways = self._turn(node, items)
        self._loop_depth -= 1
        self._jumps = jumps
        if self.is_uneven_deal(items) and syntax.is_one_choice(node):
            items = Value(marks=Mark.RAGGED)
        self.dealt = dealt
        self.exits[exits:] = [e for e in self.exits[exits:] if not _is(e, ast.Continue, ast.Break)]
        if ways and any(worlds.splits(mask, self.active) for mask in (ways.true, ways.false)):
            items = Value(marks=Mark.RAGGED)
        self.repeated(node, node.test if isinstance(node, ast.While) else node.iter, items, events)
        if node.orelse:
            with self.restoring():
                self.condition = node.orelse[0]
                self.block(node.orelse)

    def _turn(self, node: ast.For | ast.AsyncFor | ast.While, items: Value) -> Ways | None:
        self._jumps, ways = [], None
        outer, self._turn_start = self._turn_start, len(self.events)
        with self.restoring():
            self.condition = node
            if isinstance(node, ast.While):
                ways = self.ways(node.test)
                self.active = self.active if ways.true else 0
            else:
                self.assign(node.target, operators.item(items))
                self.within |= {"uneven"} if items.ragged else set()
            self.block(node.body)
            variables, active = self.variables, self.active
        test, self._turn_start = self._last_test, outer
        for own, mask in self._jumps:
            variables = met(variables, active, own, mask, test) if test else own
            active |= mask
        changed = syntax.assigned_in(self.scope).get(node, ())
        self.variables = {n: v.soft if n in changed else v for n, v in variables.items()}
        return ways

    def repeated(self, loop: ast.expr | ast.stmt, over: ast.expr, items: Value, start: int) -> None:
        events = self.events[start:]
        if items.ragged and any(each.kind is Kind.YIELD for each in events):
            self.yields_unevenly |= syntax.ends_with_its_items(loop, self.scope)
        if self.active != worlds.ALL:
            return
        found = list(
            diagnosis.of_loop(self.site(over), items, events, joined="join" in self.within)
        )
        uneven = [
            e for e in self.problems if e.rule == diagnosis.UNEVEN and e.site.scope is self.scope
        ]
        if found and uneven and syntax.makes_up_a_difference(over):
            self.problems.remove(uneven[-1])
        elif isinstance(loop, ast.For) and syntax.can_break(loop, self.scope):
            # Ranks can agree on when to stop.
            self.problems += [each for each in found if each.rule != diagnosis.UNEVEN]
        else:
            self.problems += found

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        entered, before, exits = self.active, dict(self.variables), len(self.exits)
        start = len(self.events)
        self.block([*node.body, *node.orelse])
        tried = self.events[start:]
        for handler in node.handlers:
            start = len(self.events)
            variables, active = self.variables, self.active
            ways = Ways(entered, entered, self.site(node.body[0]), Mark.NONE)
            with self.restoring():
                self.variables, self._last_test = dict(before), ways
                self.active, self.condition = entered, handler
                if handler.type and trees.last_name(handler.type) == "OutOfMemoryError":
                    self.enter(self.ways(handler.type, VARYING), True)
                self.block(handler.body)
                handled = self.active
            is_silent = tried and len(self.events) == start and "join" not in self.within
            if is_silent and (jump := syntax.skip_for_memory(handler, self.scope)):
                self.problems += diagnosis.of_skipped_batch(self.site(jump), tried)
            self.variables = met(variables, active, self.variables, handled, ways)
            self.active = active | handled
        if node.finalbody:
            active, self.active = self.active, entered
            self.exits, later = self.exits[:exits], self.exits[exits:]
            self.block(node.finalbody)
            self.active, self.exits = active & self.active, self.exits + later


def _is(guard: Guard, *kinds: type) -> bool:
    return guard.exit is not None and isinstance(guard.exit.node, kinds)
