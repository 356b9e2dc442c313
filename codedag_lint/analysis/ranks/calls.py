"""Evaluates calls: of libraries by their tables, and of the project's functions by running them."""

import ast
import re
from abc import abstractmethod
from dataclasses import replace
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import is_decorated, is_method, passed, positional_names
from codedag_lint.analysis.calls import static_callees
from codedag_lint.analysis.distributed.sites import autograd_forward
from codedag_lint.analysis.members import declared_fields
from codedag_lint.analysis.ranks import builtins, context, implicit, operators, worlds
from codedag_lint.analysis.ranks.collectives import distributed_call, synchronise
from codedag_lint.analysis.ranks.events import Event, Guard, Kind, Problem
from codedag_lint.analysis.ranks.habits import may_be_seeded_alike, takes_remainder
from codedag_lint.analysis.ranks.lookup import Lookup
from codedag_lint.analysis.ranks.placement import check_call
from codedag_lint.analysis.ranks.relevance import names_ranks, reaches_ranks
from codedag_lint.analysis.ranks.things import Function, Given, Library, Manager, Object
from codedag_lint.analysis.ranks.values import ITEM, OWN_INDEX, UNKNOWN, Group, Mark, Value, joined
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.distributed import is_distributed, lookup

#: The name of a call that cannot be followed, and may well communicate.
_COMMUNICATES = re.compile(r"reduce|gather|b(road)?cast|scatter|barrier|sync|send|recv|wait_for")
_EXITS = ("sys.exit", "builtins.exit", "builtins.quit", "os._exit")
_SAME_MODEL = ("to", "cuda", "cpu", "train", "eval", "half", "float", "requires_grad_")
_GROWING = ("append", "extend", "add", "insert", "update", "pop", "remove", "clear")
_WELL_KNOWN = frozenset(dir(list) + dir(dict) + dir(str)) - {"update", "get"}


class Summary(NamedTuple):
    """A function's run, on all lanes."""

    result: Value = UNKNOWN
    events: tuple[Event, ...] = ()
    problems: tuple[Problem, ...] = ()
    #: The parameters whose objects it changed, with their new values.
    changed: tuple[tuple[str, Value], ...] = ()
    #: The exits from the program that some ranks, and not all, may take.
    halts: tuple[Guard, ...] = ()
    #: It and all the functions that it ran.
    ran: frozenset[Scope] = frozenset()


class Calls(Lookup):
    ran: set[Scope]

    @abstractmethod
    def summarise(self, function: Function, given: Given, within: frozenset[str]) -> Summary | None:
        """None if the function is running already, or a bound has been reached."""

    @abstractmethod
    def leave(self, node: ast.expr | ast.stmt) -> None: ...

    @property
    def fitted(self) -> bool:
        return takes_remainder(self.scope.host)

    def call(self, node: ast.Call) -> Value:
        function, receiver = node.func, None
        if not isinstance(function, ast.Attribute):
            callee = self.value(function)
        elif (
            isinstance(function.value, ast.Call) and trees.last_name(function.value.func) == "super"
        ):
            callee = self.inherited(function.attr)
        elif known := self.outside(function):
            callee = known
        else:
            receiver = self.value(function.value)
            callee = self.member(receiver, function)
        given = self._given(node)
        if isinstance(callee.thing, Function | Library | Object):
            return self.apply(callee, given, node)
        if receiver is not None and isinstance(function, ast.Attribute):
            return self._method_call(node, function, receiver, given)
        return self._unknown(node, given, is_model=True)

    def _given(self, node: ast.Call) -> Given:
        positional: list[Value] = []
        keywords: list[tuple[str, Value]] = []
        complete = True
        for argument in node.args:
            starred = isinstance(argument, ast.Starred)
            value = self.value(argument.value if isinstance(argument, ast.Starred) else argument)
            if not starred:
                positional += [value] if complete else []
            elif complete:
                positional += [each for key, each in value.fields if isinstance(key, int)]
                complete = value.shape is not None and value.field(ITEM) is None
        for keyword in node.keywords:
            value = self.value(keyword.value)
            if keyword.arg:
                keywords.append((keyword.arg, value))
            else:
                keywords += [
                    (k, each) for k, each in value.fields if isinstance(k, str) and k != ITEM
                ]
                complete = complete and value.shape is not None
        return Given(tuple(positional), tuple(keywords), complete)

    def apply(self, callee: Value, given: Given, node: ast.Call) -> Value:
        thing = callee.thing
        if isinstance(thing, Library):
            return self._library(node, thing, given)
        if isinstance(thing, Function):
            if thing.preset:
                early = thing.preset
                given = Given(early.positional + given.positional, given.keywords + early.keywords)
            if thing.scope.is_class:
                return self._construct(thing.scope, given, node)
            return self.invoke(thing, given, node)
        if isinstance(thing, Object):
            cls = thing.cls
            if forward := implicit.library_member(callee, implicit.CALL):
                return self.apply(forward, given, node)
            for name in ("__call__", "forward"):
                for method in names.member(cls, name, self.scope.module)[-1:] if cls else ():
                    if isinstance(method, Scope) and reaches_ranks(method):
                        return self.invoke(Function(method, callee), given, node)
        return self._unknown(node, given, is_model=True)

    def _library(self, node: ast.Call, callee: Library, given: Given) -> Value:
        name = callee.name
        check_call(self, node, name, given)
        if callee.behaviour:
            return implicit.library_call(self, node, callee, given)
        if is_distributed(name) and (api := lookup(name)):
            return distributed_call(self, node, api, given)
        if name in _EXITS:
            # A failure ends the whole job, as an exception does.
            if not given.positional or given.positional[0].constant in (0, None):
                self.leave(node)
            return UNKNOWN
        if name == "functools.partial" and given.positional:
            thing = given.positional[0].thing
            preset = Given(given.positional[1:], given.keywords)
            return (
                Value(thing=replace(thing, preset=preset))
                if isinstance(thing, Function)
                else UNKNOWN
            )
        if self._start(node):
            return UNKNOWN
        if name == "torch.autograd.backward" and given.positional:
            self._backward(node, given.positional[0])
        if not name.startswith(("torch.", "builtins.", "numpy.", "functools.")) or is_distributed(
            name
        ):
            self._unknown(node, given, is_model=False)
        seeded = "rand" not in name or may_be_seeded_alike(self.scope)
        return builtins.library_result(name, given, seeded=seeded, fitted=self.fitted)

    def _start(self, node: ast.Call) -> bool:
        """Runs the function that each spawned process runs."""
        target, arguments = context.started(node, self.scope) or (None, [])
        function = self.held(target).thing if target else None
        if isinstance(function, Function) and None in arguments:
            given = Given(tuple(self.held(each) if each else OWN_INDEX for each in arguments))
            with self.restoring():
                self.condition = None
                self.invoke(function, replace(given, complete=False), node, in_place=False)
        return target is not None

    def _method_call(
        self, node: ast.Call, method: ast.Attribute, owner: Value, given: Given
    ) -> Value:
        name, thing = method.attr, owner.thing
        check_call(self, node, f".{name}", given)
        if self._start(node):
            return UNKNOWN
        if isinstance(thing, Object) and name in _SAME_MODEL:
            if name in ("train", "eval"):
                training = name == "train" and not given.everything
                owner = owner._replace(thing=replace(thing, training=training))
                self.update(method.value, owner)
            return owner
        if name == "apply" and isinstance(thing, Function):
            for forward in autograd_forward(node, self.scope)[-1:]:
                function = Function(forward, UNKNOWN, bare=True)
                return self.invoke(function, given, node, in_place=False)
        if isinstance(thing, Group) and name == "rank":
            return Value(worlds.GLOBAL, Mark.GROUP | Mark.GUESS)
        if name in ("backward", "manual_backward"):
            self._backward(
                node, owner if owner.graph or not given.positional else given.positional[0]
            )
        elif name in _GROWING and (owner.shape or owner.fields) and thing is None:
            self.update(method.value, self._grown(owner, name, given))
        elif name.endswith("_") and not name.endswith("__"):
            own = worlds.splits(self.active) or any(e.varies or e.by_rank for e in given.positional)
            self.update(method.value, owner := owner.marked(Mark.VARIES if own else Mark.NONE))
            return owner
        elif name not in _WELL_KNOWN and not owner.varies and owner.shape is None:
            callees = static_callees(node, self.scope) if self._is_real(node) else ()
            if len(callees) == 1:
                receiver = owner if is_method(callees[0]) else None
                return self.invoke(Function(callees[0], receiver), given, node)
            if any(map(reaches_ranks, callees)):
                self.emit(Event(Kind.OPAQUE, name, (self.site(node),)))
            return self._unknown(
                node, given, is_model=isinstance(thing, Object) or name == "forward"
            )
        return builtins.method_result(name, owner, given, self.fitted)

    def _is_real(self, node: ast.Call) -> bool:
        return node in names.called_symbols(self.scope)

    def _grown(self, owner: Value, name: str, given: Given) -> Value:
        added = given.positional[-1] if given.positional else UNKNOWN
        items = operators.item(added) if name in ("extend", "update") else added
        earlier = [operators.item(owner)] if owner.fields else []
        marks = owner.marks & (Mark.RAGGED | Mark.UNORDERED) | items.marks & Mark.VARIES
        if any(each.on_data for each in self.guards) or (name == "extend" and added.ragged):
            marks |= Mark.RAGGED
        marks |= Mark.RAGGED if "uneven" in self.within else Mark.NONE
        return Value(None, marks, fields=((ITEM, joined([items, *earlier]).pruned(2)),))

    def _backward(self, node: ast.Call, loss: Value) -> None:
        if loss.graph:
            self.emit(
                Event(Kind.IMPLICIT, f"the backward pass of {loss.graph}", (self.site(node),))
            )

    def _unknown(self, node: ast.Call, given: Given, *, is_model: bool) -> Value:
        """A model or a loss passes on the data that it is given. Other calls tell nothing."""
        name = trees.last_name(node.func)
        if _COMMUNICATES.search(name.lower()) and name != "synchronize":
            self.emit(Event(Kind.OPAQUE, name, (self.site(node),)))
            for argument in node.args:
                synchronise(self, argument)
            return UNKNOWN
        result = operators.elementwise(*(each for each in given.everything if each.lanes is None))
        return Value(
            marks=result.marks & Mark.VARIES if is_model else Mark.NONE, graph=result.graph
        )

    def _construct(self, cls: Scope, given: Given, node: ast.Call) -> Value:
        instance = Value(thing=implicit.instance_of(cls))
        constructors = names.member(cls, "__init__", self.scope.module)
        if not constructors:
            classes = [each for each in names.lineage(cls) if isinstance(each, Scope)]
            fields = [name for each in reversed(classes) for name in declared_fields(each)]
            for name, value in (*zip(fields, given.positional, strict=False), *given.keywords):
                instance = instance.with_field(name, value.soft)
            constructors, given = names.member(cls, "__post_init__", self.scope.module), Given()
        for constructor in constructors[-1:]:
            if isinstance(constructor, Scope) and constructor.is_function:
                summary = self._run(Function(constructor, instance, bare=True), given, node)
                first = positional_names(constructor)[:1]
                return next((v for name, v in summary.changed if [name] == first), instance)
        return instance

    def invoke(
        self, function: Function, given: Given, node: ast.expr, in_place: bool = True
    ) -> Value:
        scope = function.scope
        if not function.bare and scope.decorators:
            return self._decorated(function, given, node)
        with self.restoring():
            if function.only:
                test = scope.decorators[0] if scope.decorators else node
                ways = self.ways(test, implicit.NUMBERS[function.only.removeprefix("only-")])
                self.enter(
                    ways._replace(test=ways.test._replace(scope=scope.parent or scope)), True
                )
            summary = self._run(function, given, node)
        if is_decorated(scope, "contextmanager", "asynccontextmanager"):
            return Value(thing=Manager(summary.events))
        if isinstance(node, ast.Call) and in_place:
            self._write_back(node, function, summary)
        graph = summary.result.graph or operators.elementwise(*given.everything).graph
        return summary.result._replace(graph=graph)

    def _decorated(self, function: Function, given: Given, node: ast.expr) -> Value:
        scope = function.scope
        assert scope.parent
        bare = replace(function, bare=True, receiver=None)
        wrapped = bare
        for decorator in reversed(scope.decorators):
            applied = type(self).evaluate(decorator, scope.parent).thing
            if isinstance(applied, Library) and applied.behaviour:
                role = applied.behaviour.role
                wrapped = replace(wrapped, only=role) if role.startswith("only-") else wrapped
            elif isinstance(applied, Function) and applied.scope.is_function:
                summary = self.summarise(applied, Given((Value(thing=wrapped),)), frozenset())
                if summary and isinstance(summary.result.thing, Function):
                    wrapped = replace(summary.result.thing, bare=True)
        if wrapped.scope is scope:
            return self.invoke(replace(wrapped, receiver=function.receiver), given, node)
        if function.receiver:
            given = replace(given, positional=(function.receiver, *given.positional))
        start = len(self.events)
        result = self.invoke(wrapped, given, node, in_place=False)
        # The wrapper hides which arguments a collective wrote to.
        for argument in getattr(node, "args", ()) if len(self.events) > start else ():
            synchronise(self, argument)
        return result

    def _run(self, function: Function, given: Given, node: ast.expr) -> Summary:
        scope, site = function.scope, self.site(node)
        inputs = [*given.everything, *(value for _, value in function.captured)]
        inputs += [each for _, each in function.receiver.fields] if function.receiver else []
        if not reaches_ranks(scope) and not any(map(_is_telling, inputs)):
            return Summary()
        summary = self.summarise(function, given, self.within)
        if summary is None:
            self.emit(Event(Kind.OPAQUE, scope.name, (site,)))
            return Summary()
        self.ran |= summary.ran
        if not is_decorated(scope, "contextmanager", "asynccontextmanager"):
            for event in summary.events:
                if event.kind is not Kind.YIELD:
                    self.emit(event, site)
        if self.active == worlds.ALL:
            self.problems += [each._replace(entrance=site) for each in summary.problems]
        for halt in summary.halts:
            guard = self.guards[0] if self.guards else halt
            self.exits.append(guard._replace(mask=halt.mask & self.active, exit=halt.exit))
        return summary

    def _write_back(self, node: ast.Call, function: Function, summary: Summary) -> None:
        scope = function.scope
        if not summary.changed or function.preset:
            return
        arguments = passed(node, scope)
        if function.receiver and isinstance(node.func, ast.Attribute):
            owner = node.func.value
            if isinstance(owner, ast.Call):  # `super()`
                owner = ast.copy_location(ast.Name("self", ast.Load()), owner)
            arguments[positional_names(scope)[0]] = owner
        for name, value in summary.changed:
            argument = arguments.get(name)
            if isinstance(argument, ast.Name | ast.Attribute | ast.Subscript):
                self.update(argument, value)
            elif argument and not value.varies:
                synchronise(self, argument)


def _is_telling(value: Value) -> bool:
    """Whether a function that never mentions ranks can still act on them through this argument."""
    thing = value.thing
    is_plain = isinstance(thing, Library) or (
        isinstance(thing, Object)
        and not thing.type_name
        and not (thing.cls and names_ranks(thing.cls))
    )
    return (
        value.by_rank
        or value.varies
        or value.ragged
        or bool(value.graph)
        or (thing is not None and not is_plain)
        or any(_is_telling(each) for _, each in value.fields)
    )
