"""Reads a function of torch, and those that it calls, for the collectives that it runs."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.calls import static_callees
from codedag_lint.analysis.distributed import sites
from codedag_lint.analysis.distributed.uses import full_name
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.scopes import Binding, How, Scope
from codedag_lint.catalog.distributed import ROOT, Answer, Basis, Kind, by_name, by_table

#: How many functions are read for one answer.
MAX_FUNCTIONS = 1_000
_ENTRY_POINTS = ("__init__", "__post_init__", "__call__", "__enter__", "__exit__")
# Tensors, lists and sockets have methods of these names too.
_COMMON_METHODS = frozenset({"barrier", "broadcast", "gather", "recv", "reduce", "scatter", "send"})
_GROUP = re.compile(r"group|backend|(\b|_)pg(\b|_)", re.IGNORECASE)
_OPERATOR = re.compile(r"torch\.ops\.(_?c10d\w*|_dtensor|symm_mem)\.\w+")


class _Body(NamedTuple):
    #: What it calls that needs no more reading: rows of the table, and C++.
    known: list[Answer]
    callees: list[Scope]


class Reader:
    """`table` gives the answers at which reading stops."""

    def __init__(self, table: Callable[[str], Answer | None] = by_table) -> None:
        self._table = table
        self._bodies: dict[Scope, _Body] = {}

    def read(self, name: str, definitions: list[Scope]) -> Answer | None:
        """The heaviest thing that functions or classes reach. None if the source cannot tell."""
        starts = [function for each in definitions for function in _entry_points(each)]
        callers: dict[Scope, Scope | None] = dict.fromkeys(starts)
        queue = list(callers)
        best = Answer(name, Kind.CONTROL, Basis.SOURCE)
        for function in queue:
            if function not in self._bodies:
                self._bodies[function] = self._body(function)
            known, callees = self._bodies[function]
            for found in known:
                if (found.kind.weight, found.communicates) > (best.kind.weight, best.communicates):
                    route = _route(function, callers)[definitions[0].is_function :]
                    best = Answer(name, found.kind, Basis.SOURCE, (*route, found.api), True)
            if best.kind is Kind.REDUCTION:
                break
            for callee in callees:
                if callee not in callers and len(queue) < MAX_FUNCTIONS:
                    callers[callee] = function
                    queue.append(callee)
        hidden = len(queue) >= MAX_FUNCTIONS or any(map(_delegates, starts))
        return None if hidden and not best.communicates and by_name(name).communicates else best

    def _body(self, function: Scope) -> _Body:
        body = _Body([], [])
        # A function defined inside another is there to be run, as a hook or a future's callback.
        for scope in function.walk():
            targets = [
                target
                for node, symbols in sites.references(scope)
                if sites.is_handed_over(node, scope)
                for target in symbols or _bound_methods(node, scope)
                if isinstance(target, Scope) and target.is_function
            ]
            for call in sorted(scope.nodes(ast.Call), key=trees.start):
                found = sites.autograd_forward(call, scope) or _callees(call, scope)
                targets += found
                if not found and (native := _native(call, scope)):
                    body.known.append(native)
            for target in targets:
                if answer := self._table(full_name(target).removesuffix(".__init__")):
                    body.known.append(answer)
                else:
                    body.callees.append(target)
        return body


def _entry_points(definition: Scope) -> Iterator[Scope]:
    """A function itself. For a class, the methods that its users and torch call."""
    if not definition.is_class:
        yield definition
        return
    classes = [each for each in names.lineage(definition) if isinstance(each, Scope)]
    for name in dict.fromkeys(name for cls in classes for name in cls.bindings):
        if (name in _ENTRY_POINTS or not name.startswith("_")) and name != "backward":
            members = names.member(definition, name, definition.module)
            yield from (each for each in members if isinstance(each, Scope) and each.is_function)


def _route(function: Scope | None, callers: dict[Scope, Scope | None]) -> list[str]:
    route = []
    while function:
        route.append(function.qualified_name)
        function = callers[function]
    return route[::-1]


def _callees(call: ast.Call, scope: Scope) -> tuple[Scope, ...]:
    return (
        static_callees(call, scope)
        or _bound_methods(call.func, scope)
        or _annotated_methods(call.func, "__call__", scope)
    )


def _bound_methods(node: ast.expr, scope: Scope) -> tuple[Scope, ...]:
    return (
        _annotated_methods(node.value, node.attr, scope) if isinstance(node, ast.Attribute) else ()
    )


def _annotated_methods(owner: ast.expr, name: str, scope: Scope) -> tuple[Scope, ...]:
    """A method and its overrides, by the declared class of its object: torch annotates well."""
    classes = _declared_classes(owner, scope)
    classes += [
        sub
        for cls in classes
        for module in (cls.module, scope.module)
        for sub in module.scope.children.values()
        if sub.is_class and cls in names.lineage(sub)
    ]
    found = (each for cls in classes for each in names.member(cls, name, scope.module))
    return tuple(dict.fromkeys(e for e in found if isinstance(e, Scope) and e.is_function))


def _declared_classes(node: ast.expr, scope: Scope, depth: int = 0) -> list[Scope]:
    if depth > 4:
        return []
    declared: list[tuple[ast.expr | None, Scope | None]] = []
    found: list[Scope] = []
    if isinstance(node, ast.Call):
        if trees.last_name(node.func) == "cast" and node.args:
            declared.append((node.args[0], scope))
        for function in static_callees(node, scope):
            declared.append((getattr(function.node, "returns", None), function.parent))
    elif isinstance(node, ast.Subscript):
        found += _declared_classes(node.value, scope, depth + 1)
    elif isinstance(node, ast.Attribute):
        for cls in _declared_classes(node.value, scope, depth + 1):
            declared += _attribute_annotations(cls, node.attr)
    elif isinstance(node, ast.Name):
        for binding in definitions(node, scope):
            owner = binding.scope.parent
            if owner and owner.is_class and binding.name == "self":
                found.append(owner)
            elif isinstance(binding.node, ast.arg):
                declared.append((binding.node.annotation, owner))
            elif isinstance(binding.value, ast.expr):
                found += _declared_classes(binding.value, binding.scope, depth + 1)
    for annotation, where in declared:
        found += _classes_in(annotation, where) if annotation and where else ()
    return found


def _attribute_annotations(cls: Scope, name: str) -> list[tuple[ast.expr, Scope]]:
    return [
        (node.annotation, scope)
        for base in names.lineage(cls)
        if isinstance(base, Scope)
        for scope in (base, *base.children.values())
        for node in scope.nodes(ast.AnnAssign)
        if trees.last_name(node.target) == name
    ]


def _classes_in(annotation: ast.expr, scope: Scope) -> Iterator[Scope]:
    """The classes that an annotation names, also as elements, options or quoted names."""
    for node in ast.walk(annotation):
        word = node.id if isinstance(node, ast.Name) else getattr(node, "value", None)
        if isinstance(word, str):
            for binding in scope.module.scope.bindings.get(word, ()):
                symbols = names.binding_meanings(binding)
                yield from (each for each in symbols if isinstance(each, Scope) and each.is_class)


def _native(call: ast.Call, scope: Scope) -> Answer | None:
    """A call into C++: a method of a process group, an operator, or an imported function."""
    function = call.func
    last = trees.last_name(function)
    if operator := last and _OPERATOR.match(scope.module.source.segment(function)):
        return by_name(operator.group())
    symbol = names.resolve(function, scope)
    if isinstance(symbol, Binding) and symbol.how is How.IMPORT:
        return by_table(f"{ROOT}.{last}")
    if symbol is None and isinstance(function, ast.Attribute):
        receiver = function.value.func if isinstance(function.value, ast.Call) else function.value
        if last not in _COMMON_METHODS or _GROUP.search(trees.last_name(receiver)):
            return by_table(f"{ROOT}.ProcessGroup.{last}")
    return None


def _delegates(function: Scope) -> bool:
    """Whether it may leave the work to a callable that it was given, or that it hands a group."""
    for call in function.nodes(ast.Call):
        symbol = names.resolve(call.func, function)
        if isinstance(symbol, Binding) and symbol.how is not How.IMPORT:
            return True
        given = [*map(trees.last_name, call.args), *(each.arg or "" for each in call.keywords)]
        if symbol is None and any(map(_GROUP.search, given)):
            return True
    return False
