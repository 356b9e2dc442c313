"""Evaluates a call by what is called: a library's function, a method, or something unknown."""

import ast
import re
from abc import abstractmethod
from dataclasses import replace

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import is_method
from codedag_lint.analysis.calls import static_callees
from codedag_lint.analysis.distributed.sites import autograd_forward
from codedag_lint.analysis.ranks import (
    builtins,
    context,
    habits,
    implicit,
    operators,
    syntax,
    worlds,
)
from codedag_lint.analysis.ranks.collectives import distributed_call
from codedag_lint.analysis.ranks.events import Event, Kind
from codedag_lint.analysis.ranks.invoking import Invoking
from codedag_lint.analysis.ranks.overwriting import synchronise, unsettle
from codedag_lint.analysis.ranks.placement import check_call
from codedag_lint.analysis.ranks.relevance import reaches_ranks
from codedag_lint.analysis.ranks.things import Function, Given, Library, Object, Record
from codedag_lint.analysis.ranks.values import (
    GLOBAL_RANK,
    ITEM,
    OWN_INDEX,
    UNKNOWN,
    Group,
    Mark,
    Value,
    joined,
)
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.distributed import is_distributed, lookup

#: The name of a call that cannot be followed, and may well communicate.
_COMMUNICATES = re.compile(r"reduce|gather|b(road)?cast|scatter|barrier|sync|send|recv|wait_for")
_EXITS = ("sys.exit", "builtins.exit", "builtins.quit", "os._exit")
_SAME_MODEL = ("to", "cuda", "cpu", "train", "eval", "half", "float", "requires_grad_")
_GROWING = ("append", "extend", "add", "insert", "update", "pop", "remove", "clear")
_OVERWRITING = ("copy_", "resize_", "resize_as_", "fill_", "zero_", "set_")
_WELL_KNOWN = frozenset(dir(list) + dir(dict) + dir(str)) - {"update"}


class Calls(Invoking):
    @abstractmethod
    def leave(self, node: ast.expr | ast.stmt) -> None: ...

    @property
    def fitted(self) -> bool:
        host = self.scope.host
        methods = host.parent.children.values() if host.parent and host.parent.is_class else ()
        makers = (each for each in methods if each.name == "__init__")
        return any(map(habits.takes_remainder, (host, *makers)))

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
        if isinstance(callee.thing, Record):
            pairs = (*zip(callee.thing.names, given.positional, strict=False), *given.keywords)
            return Value(fields=(*enumerate(given.positional), *pairs))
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
                return self.construct(thing.scope, given, node)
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
        name, given = callee.name, replace(given, keywords=given.keywords + callee.preset)
        check_call(self, node, name, given)
        if callee.behaviour:
            return implicit.library_call(self, node, callee, given)
        if is_distributed(name) and (api := lookup(name)):
            return distributed_call(self, node, api, given)
        if name == "builtins.setattr" and node.args:
            synchronise(self, node.args[0])  # Any attribute may have changed.
        for argument in node.args[1:] if name == "builtins.map" else ():
            if _COMMUNICATES.search(trees.last_name(node.args[0])):
                synchronise(self, argument)
        if name in _EXITS:
            # A failure ends the whole job, as an exception does.
            if not given.positional or given.positional[0].constant in (0, None):
                self.leave(node)
            return UNKNOWN
        if name in ("functools.partial", "collections.defaultdict", "dataclasses.field"):
            return self._with_function(node, name, given)
        if self._start(node):
            return UNKNOWN
        if name == "torch.autograd.backward" and given.positional:
            self._backward(node, given.positional[0])
        if not name.startswith(("torch.", "builtins.", "numpy.", "functools.")) or is_distributed(
            name
        ):
            self._unknown(node, given, is_model=False)
        if name == "torch.utils.data.DataLoader" and given.positional:
            dataset = self.iterated(given.positional[0])
            given = replace(given, positional=(dataset, *given.positional[1:]))
        seeded = "rand" not in name or habits.may_be_seeded_alike(self.scope)
        return builtins.library_result(name, given, seeded=seeded, fitted=self.fitted)

    def _with_function(self, node: ast.Call, name: str, given: Given) -> Value:
        function = given.get(0, "default_factory") or UNKNOWN
        thing, rest = function.thing, given.positional[1:]
        if name == "functools.partial":
            if isinstance(thing, Function):
                return Value(thing=replace(thing, preset=Given(rest, given.keywords)))
            is_plain = isinstance(thing, Library) and not rest
            return Value(thing=replace(thing, preset=given.keywords)) if is_plain else UNKNOWN
        made = given.get(None, "default") or UNKNOWN
        if isinstance(thing, Function):
            made = self.apply(function, Given(), node)
        elif isinstance(thing, Library) and thing.name.endswith(".get_rank"):
            made = GLOBAL_RANK
        return made if name == "dataclasses.field" else Value(fields=((ITEM, made),))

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
        if name == "update" and (rewritten := syntax.owner_of_attributes(method.value)):
            unsettle(self, rewritten)
        elif name == "update" and given.positional and not given.positional[0].is_apart:
            unsettle(self, method.value)
            owner = self.held(method.value)
        if name in _GROWING and owner.ragged and habits.evens_out(method.value, self.scope):
            self.update(method.value, owner.evened)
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
        elif name == "update" and given.keywords and thing is None:
            for key, value in given.keywords:
                owner = owner.with_field(key, value.soft) if value.by_rank else owner
            self.update(method.value, owner)
        elif name in _GROWING and (owner.shape or owner.fields) and thing is None:
            self.update(method.value, self._grown(owner, name, given))
        elif name.endswith("_") and not name.endswith("__"):
            own = worlds.splits(self.active) or any(e.varies or e.by_rank for e in given.positional)
            if name in _OVERWRITING:
                owner = owner.synchronised()
            self.update(method.value, owner := owner.marked(Mark.VARIES if own else Mark.NONE))
            return owner
        elif name not in _WELL_KNOWN and not (owner.varies or owner.graph or owner.shape):
            callees = static_callees(node, self.scope) if self._is_real(node) else ()
            if len(callees) == 1:
                receiver = owner if is_method(callees[0]) else None
                return self.invoke(Function(callees[0], receiver), given, node)
            if any(map(reaches_ranks, callees)):
                self.emit(Event(Kind.OPAQUE, name, (self.site(node),)))
                unsettle(self, method.value)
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
            self.emit(implicit.backward_pass(self.site(node), loss.graph))

    def _unknown(self, node: ast.Call, given: Given, *, is_model: bool) -> Value:
        """A model or a loss passes on the data that it is given. Other calls tell nothing."""
        name = trees.last_name(node.func)
        if _COMMUNICATES.search(name.lower()) and name != "synchronize":
            self.emit(Event(Kind.OPAQUE, name, (self.site(node),)))
            for argument in node.args:
                synchronise(self, argument)
            if isinstance(node.func, ast.Attribute):
                unsettle(self, node.func.value)
            return UNKNOWN
        for argument, value in zip(node.args, given.positional, strict=False):
            if isinstance(value.thing, Object) and value.thing.cls and self.active == worlds.ALL:
                unsettle(self, argument)  # as a callback may do to the trainer
        result = operators.elementwise(*(each for each in given.everything if each.lanes is None))
        marks = result.marks & Mark.VARIES if is_model else Mark.NONE
        return Value(marks=marks | given.sized, graph=result.graph)
