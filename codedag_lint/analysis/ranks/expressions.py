"""Evaluates expressions and assigns to targets."""

import ast
from abc import abstractmethod

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.ranks import builtins, habits, operators, worlds
from codedag_lint.analysis.ranks.events import Event, Kind
from codedag_lint.analysis.ranks.placement import check_device
from codedag_lint.analysis.ranks.state import State, Variables, met_value
from codedag_lint.analysis.ranks.things import Library
from codedag_lint.analysis.ranks.values import (
    DATA,
    ITEM,
    UNKNOWN,
    Mark,
    Value,
    computed,
    constant,
    joined,
    merged,
    sequence,
)
from codedag_lint.analysis.ranks.worlds import UNSURE
from codedag_lint.analysis.scopes import Scope

_MAX_NESTING = 24


class Expressions(State):
    def __init__(self, scope: Scope, variables: Variables) -> None:
        super().__init__(scope, variables)
        self.yielded: list[Value] = []
        #: Whether ranks may yield different numbers of items.
        self.yields_unevenly = False
        self._nesting = 0

    @abstractmethod
    def call(self, node: ast.Call) -> Value: ...

    @abstractmethod
    def outside(self, node: ast.Name | ast.Attribute | ast.Lambda) -> Value | None:
        """What a name means that this run has not bound."""

    @abstractmethod
    def member(self, owner: Value, node: ast.Attribute) -> Value: ...

    @abstractmethod
    def repeated(self, loop: ast.expr | ast.stmt, over: ast.expr, items: Value, start: int) -> None:
        """The events from `start` on are a loop's."""

    @property
    @abstractmethod
    def fitted(self) -> bool: ...

    def value(self, node: ast.expr) -> Value:
        if self._nesting > _MAX_NESTING:
            return UNKNOWN
        self._nesting += 1
        result = self._value(node)
        self._nesting -= 1
        return result

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(name):
                return self.variables.get(name) or self.outside(node) or UNKNOWN
            case ast.Constant(value):
                return UNKNOWN if isinstance(value, str) and len(value) > 80 else constant(value)
            case ast.Call():
                return self.call(node)
            case ast.Attribute(owner):
                return self.outside(node) or self.member(self.value(owner), node)
            case ast.BinOp(left, op, right):
                result = operators.binary(op, self.value(left), self.value(right))
                result = self.padded(left, op, result)
                of_keys = getattr(getattr(left, "func", None), "attr", "") == "keys"
                return result.marked(Mark.UNORDERED) if of_keys else result
            case ast.Compare():
                return self._compare(node)
            case ast.BoolOp():
                return self._short_circuit(node)
            case ast.UnaryOp(op, operand):
                return self._unary(op, self.value(operand))
            case ast.IfExp():
                return self._conditional(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.Tuple(elements) | ast.List(elements):
                items = [self.value(each) for each in elements]
                starred = any(isinstance(each, ast.Starred) for each in elements)
                return UNKNOWN if starred else sequence(items)
            case ast.NamedExpr(target, value):
                self.assign(target, result := self.value(value))
                return result
            case ast.Await(value):
                return self.value(value)
            case ast.Lambda():
                return self.outside(node) or UNKNOWN
        return self._display(node)

    def padded(self, left: ast.expr, op: ast.operator, result: Value) -> Value:
        is_longer = result.ragged and isinstance(op, ast.Add)
        return result.evened if is_longer and habits.evens_out(left, self.scope) else result

    def _display(self, node: ast.expr) -> Value:
        if isinstance(node, trees.Comprehension):
            return self._comprehension(node)
        parts = [self.value(each) for each in trees.children(node) if isinstance(each, ast.expr)]
        match node:
            case ast.Dict(keys) if None not in keys:
                pairs = zip(parts[: len(keys)], parts[len(keys) :], strict=True)
                return Value(fields=tuple((k.constant, v.soft.pruned(2)) for k, v in pairs)[:40])
            case ast.Set():
                has_text = any(isinstance(each.constant, str) for each in parts)
                return sequence(parts).marked(Mark.UNORDERED if has_text else Mark.NONE)
            case ast.FormattedValue():
                return parts[0]
            case ast.JoinedStr([ast.Constant("cuda:"), _]):
                check_device(self, node, parts[1])
            case ast.Yield() | ast.YieldFrom():
                self.yielded += parts if isinstance(node, ast.Yield) else [UNKNOWN]
                self.emit(Event(Kind.YIELD, "yield", (self.site(node),)))
        return UNKNOWN

    def _unary(self, op: ast.unaryop, operand: Value) -> Value:
        if operand.firm.lanes is None:
            if isinstance(op, ast.Not):
                return Value(marks=Mark.VARIES if operand.is_true_by_data else Mark.NONE)
            return operators.elementwise(operand)._replace(dtype=operand.dtype)
        if isinstance(op, ast.Not):
            return computed(lambda each: not each, operand)
        return computed(lambda each: -each, operand) if isinstance(op, ast.USub) else UNKNOWN

    def _compare(self, node: ast.Compare) -> Value:
        operands = [self.value(each) for each in (node.left, *node.comparators)]
        steps = [
            operators.compared(op, left, right)
            for op, left, right in zip(node.ops, operands, operands[1:], strict=False)
        ]
        result = steps[0] if len(steps) == 1 else operators.combined(ast.And(), steps)
        return result._replace(dtype=operators.BOOLEAN) if result.varies else result

    def _short_circuit(self, node: ast.BoolOp) -> Value:
        operands = []
        with self.restoring():
            for each in node.values:
                operands.append(self.value(each) if self.active else UNKNOWN)
                self.enter(self.ways(each, operands[-1]), isinstance(node.op, ast.And))
        return operators.combined(node.op, operands)

    def _conditional(self, node: ast.IfExp) -> Value:
        ways, results = self.ways(node.test), []
        for outcome, part in ((True, node.body), (False, node.orelse)):
            with self.restoring():
                self.enter(ways, outcome)
                results.append(self.value(part) if self.active else UNKNOWN)
        return met_value(results[0], ways.true, results[1], ways.false, ways)

    def _subscript(self, node: ast.Subscript) -> Value:
        container, index = self.value(node.value), node.slice
        if isinstance(index, ast.Tuple) and index.elts:
            for later in index.elts[1:]:
                self.value(later)
            index = index.elts[0]
        if isinstance(index, ast.Slice):
            parts = (index.lower, index.upper, index.step)
            bounds = [self.value(each) if each else constant(None) for each in parts]
            return operators.sliced(container, bounds, self.fitted)
        key = self.value(index)
        if container.thing == Library("os.environ"):
            return builtins.variable(key.constant)
        return operators.indexed(container, key)

    def _comprehension(self, node: trees.Comprehension) -> Value:
        first = node.generators[0]
        source, start = self.value(first.iter), len(self.events)
        saved, outer = dict(self.variables), self.scope
        self.scope, dealt, self.dealt = outer.children[node], self.dealt, False
        marks = source.marks & (Mark.RAGGED | Mark.WORLD | Mark.UNORDERED)
        shape = source.shape if len(node.generators) == 1 and not first.ifs else None
        with self.restoring():
            self.condition = node
            for each in node.generators:
                over = source if each is first else self.value(each.iter)
                self.assign(each.target, operators.item(over))
                for test in each.ifs:
                    ways = self.ways(test)
                    marks |= Mark.RAGGED if Mark.VARIES in ways.marks else Mark.NONE
                    self.enter(ways, True)
            result = self.value(node.value if isinstance(node, ast.DictComp) else node.elt)
            each_one = self._for_each_variable(node, source)
        marks |= Mark.RAGGED if self.is_uneven_deal(source) else Mark.NONE
        own, self.scope, self.dealt = self.scope.bindings, outer, dealt
        self.variables = saved | {n: v for n, v in self.variables.items() if n not in own}
        self.repeated(first.iter, first.iter, source, start)
        if isinstance(node, ast.SetComp) and Mark.COUNTER not in result.marks:
            marks |= Mark.UNORDERED
        marks |= result.marks & Mark.VARIES
        return each_one or Value(None, marks, shape, fields=((ITEM, result.pruned(2)),))

    def _for_each_variable(self, node: trees.Comprehension, source: Value) -> Value | None:
        """The items of `int(os.environ[key]) for key in ("RANK", "WORLD_SIZE")`, kept apart."""
        keys, first = source.constant, node.generators[0]
        if not isinstance(keys, tuple) or not any(builtins.variable(e).lanes for e in keys):
            return None
        if len(node.generators) > 1 or first.ifs or isinstance(node, ast.SetComp):
            return None
        items, fields = [], []
        for key in keys:
            self.assign(first.target, constant(key))
            if isinstance(node, ast.DictComp):
                fields.append((self.held(node.key).constant, self.held(node.value).soft))
            else:
                items.append(self.held(node.elt))
        return sequence(items) if items else Value(fields=tuple(fields))

    def is_uneven_deal(self, items: Value) -> bool:
        count = Value(items.lengths).constant
        is_even = Mark.WORLD in items.marks or (isinstance(count, int) and count % 2 == 0)
        return self.dealt and not is_even and not self.fitted

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                # A variable that other scopes assign too is looked up afresh at each read.
                scope = self.scope.host
                if name not in scope.inner_bindings:
                    self.variables[name] = value
            case ast.Tuple(elements) | ast.List(elements):
                starred = any(isinstance(each, ast.Starred) for each in elements)
                for index, element in enumerate(elements):
                    part = (
                        operators.item(value)
                        if starred
                        else operators.indexed(value, constant(index))
                    )
                    self.assign(element, part)
            case ast.Starred(inner):
                self.assign(inner, UNKNOWN)
            case ast.Attribute(owner, "data") if self.held(owner).varies and not value.varies:
                self.update(owner, self.held(owner).synchronised())
            case ast.Attribute(owner, name):
                if self.guards and not self.guards[0].on_data:
                    # The other ranks keep a value that this run may never have read.
                    others = worlds.ALL & ~self.active
                    value = merged(value, self.active, self.held(target), others, trusting=True)
                self.update(owner, self.held(owner).with_field(name, value.soft))
            case ast.Subscript(owner, index):
                self._assign_item(owner, self.value(index), value)

    def _assign_item(self, owner: ast.expr, index: Value, value: Value) -> None:
        container, key = self.held(owner), index.constant
        if key is not UNSURE and (isinstance(key, str) or container.field(key)):
            self.update(owner, container.with_field(key, value.soft)._replace(lanes=None))
            return
        own = value.varies or value.by_rank or index.by_rank or worlds.splits(self.active)
        if container.fields:
            items = joined([operators.item(container), value])
            container = container._replace(fields=((ITEM, items),))
        container = container._replace(lanes=None)
        self.update(owner, container.marked(Mark.VARIES) if own and container.shape else container)

    def held(self, node: ast.expr) -> Value:
        """The value of a target, without the events of evaluating it again."""
        events, problems = len(self.events), len(self.problems)
        value = self.value(node)
        del self.events[events:], self.problems[problems:]
        return value

    def update(self, node: ast.expr, value: Value) -> None:
        """The object that an expression names has changed in place."""
        match node:
            case ast.Name() if not isinstance(value.thing, Library):
                self.assign(node, value)
            case ast.Attribute(owner, name) if not names.meanings(node, self.scope):
                self.update(owner, self.held(owner).with_field(name, value))
            case ast.Subscript(owner, ast.Constant(key)) if self.held(owner).field(key):
                self.update(owner, self.held(owner).with_field(key, value))
            case ast.Subscript(owner) if not value.marks & DATA:
                container = self.held(owner)
                if container.marks & DATA or any(v.marks & DATA for _, v in container.fields):
                    self.update(owner, container.synchronised())
