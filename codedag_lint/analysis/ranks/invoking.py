"""Calls the project's own functions and classes, and takes over what they did."""

import ast
from abc import abstractmethod
from dataclasses import replace
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import by_name, is_decorated, positional_names
from codedag_lint.analysis.distributed.uses import full_name
from codedag_lint.analysis.members import declared_fields
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.ranks import implicit, operators, worlds
from codedag_lint.analysis.ranks.events import Event, Guard, Kind, Problem
from codedag_lint.analysis.ranks.lookup import Lookup
from codedag_lint.analysis.ranks.overwriting import synchronise, unsettle_container
from codedag_lint.analysis.ranks.relevance import names_ranks, reaches_ranks
from codedag_lint.analysis.ranks.things import Function, Given, Library, Manager, Object
from codedag_lint.analysis.ranks.values import (
    UNKNOWN,
    Value,
    merged,
)
from codedag_lint.analysis.scopes import Scope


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


class Invoking(Lookup):
    ran: set[Scope]

    @abstractmethod
    def summarise(self, function: Function, given: Given, within: frozenset[str]) -> Summary | None:
        """None if the function is running already, or a bound has been reached."""

    def construct(self, cls: Scope, given: Given, node: ast.Call) -> Value:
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
        if not function.bare and telling_decorators(scope):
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
            if summary.events and function.receiver and isinstance(node.func, ast.Attribute):
                unsettle_container(self, node.func.value)
        graph = summary.result.graph or operators.elementwise(*given.everything).graph
        return summary.result._replace(graph=graph)

    def iterated(self, value: Value) -> Value:
        """An object whose own `__iter__` gives the ranks different numbers of items is ragged."""
        cls = value.thing.cls if isinstance(value.thing, Object) else None
        for method in names.member(cls, "__iter__", self.scope.module)[-1:] if cls else ():
            if isinstance(method, Scope) and method.is_function:
                found = self.summarise(Function(method, value, bare=True), Given(), frozenset())
                if found and found.result.ragged:
                    return found.result
        return value

    def _decorated(self, function: Function, given: Given, node: ast.expr) -> Value:
        scope = function.scope
        assert scope.parent
        bare = replace(function, bare=True, receiver=None)
        wrapped = bare
        for decorator in reversed(telling_decorators(scope)):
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
            return Summary(Value(marks=given.sized))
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

    def _beside_the_others(self, node: ast.expr, new: Value) -> Value:
        """The ranks that skip a call keep attributes that this run may never have read."""
        old = self.held(node) if self.guards and not self.guards[0].on_data else new
        for key, value in new.fields:
            if isinstance(key, str) and value.lanes and old.field(key) is None:
                kept = self.held(ast.copy_location(ast.Attribute(node, key, ast.Load()), node))
                others = worlds.ALL & ~self.active
                new = new.with_field(key, merged(value, self.active, kept, others, trusting=True))
        return new

    def _write_back(self, node: ast.Call, function: Function, summary: Summary) -> None:
        scope = function.scope
        if not summary.changed or function.preset:
            return
        arguments = by_name(node, positional_names(scope)[bool(function.receiver) :])
        assert isinstance(scope.node, trees.Function)
        if (variadic := scope.node.args.vararg) and variadic.arg in dict(summary.changed):
            for extra in node.args:
                if extra not in arguments.values():
                    synchronise(self, extra)
        if function.receiver and positional_names(scope):
            is_named = isinstance(node.func, ast.Attribute) and node.func.attr == scope.name
            owner = (
                node.func.value if isinstance(node.func, ast.Attribute) and is_named else node.func
            )
            if isinstance(owner, ast.Call):  # `super()`
                owner = ast.copy_location(ast.Name("self", ast.Load()), owner)
            arguments[positional_names(scope)[0]] = owner
        for name, value in summary.changed:
            argument = arguments.get(name)
            if isinstance(argument, ast.Name | ast.Attribute | ast.Subscript):
                self.update(argument, self._beside_the_others(argument, value))
            elif argument and not value.varies:
                synchronise(self, argument)


@per_scope
def telling_decorators(function: Scope) -> list[ast.expr]:
    """Those that may act on ranks. The others are taken to call the function as it is."""
    outer, roles = function.parent, function.module.project.roles
    assert outer

    def is_telling(node: ast.expr) -> bool:
        is_call = isinstance(node, ast.Call)
        symbols = names.meanings(node.func if isinstance(node, ast.Call) else node, outer)
        match symbols:
            case [names.External(name)]:
                return implicit.behaviour(name, outer) is not None
            case [Scope() as decorator] if not is_call:  # An argument may be a rank.
                return reaches_ranks(decorator) or full_name(decorator) in roles
        return True

    return list(filter(is_telling, function.decorators))


def _is_telling(value: Value) -> bool:
    """Whether a function that never mentions ranks can still act on them through this argument."""
    thing = value.thing
    if isinstance(thing, Function) and not (thing.only or thing.preset):
        held = [*(each for _, each in thing.captured), *filter(None, [thing.receiver])]
        return reaches_ranks(thing.scope) or any(map(_is_telling, held))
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
