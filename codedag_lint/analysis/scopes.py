"""Scopes and the names that they bind, by Python's own rules. Everything is built on demand."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, TypeVar

from codedag_lint.analysis import trees
from codedag_lint.analysis.lazy import lazy

if TYPE_CHECKING:
    from codedag_lint.analysis.project import Module

_Node = TypeVar("_Node", bound=ast.AST)
_NO_NAMES: Set[str] = frozenset()


class How(Enum):
    IMPORT = auto()
    DEFINITION = auto()
    PARAMETER = auto()
    ASSIGNMENT = auto()
    AUGMENTED = auto()
    LOOP = auto()
    WITH = auto()
    OTHER = auto()


@dataclass(eq=False, slots=True)
class Binding:
    """One place where a name gets a value."""

    name: str
    how: How
    #: The target name, import alias, parameter or definition.
    node: ast.AST
    #: The scope that contains the node, which under `global` is not the one that owns the name.
    scope: Scope
    #: What is assigned, iterated over or entered. For an import or `+=`, the statement.
    value: ast.AST | None = None
    #: The way into `value` when it is unpacked. None stands for an index that is not known.
    indices: tuple[int | None, ...] = ()


class Scope:
    """A module, class, function, lambda or comprehension."""

    def __init__(self, module: Module, node: trees.ScopeNode, parent: Scope | None) -> None:
        self.module = module
        self.node = node
        self.parent = parent
        self.is_function = isinstance(node, trees.Function)
        self.is_class = isinstance(node, ast.ClassDef)
        self.is_comprehension = isinstance(node, trees.Comprehension)
        self.decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        self._owners: dict[str, Scope] = {}
        self.name: str = getattr(node, "name", "<lambda>" if self.is_function else "")

    def __repr__(self) -> str:
        return f"<Scope {self.qualified_name or self.module.path.name}>"

    @lazy
    def qualified_name(self) -> str:
        outer = self.parent.qualified_name if self.parent else ""
        return ".".join(filter(None, (outer, self.name)))

    @lazy
    def _groups(self) -> dict[type, list[Any]]:
        return trees.group_by_type(trees.inside(self.node))

    def nodes(self, kind: type[_Node]) -> list[_Node]:
        """This scope's own nodes of one type, in no particular order."""
        return self._groups.get(kind) or []

    @lazy
    def children(self) -> dict[ast.AST, Scope]:
        groups = self._groups
        nested = [node for kind in trees.NESTED_SCOPES if kind in groups for node in groups[kind]]
        return {node: Scope(self.module, node, self) for node in nested}

    def walk(self) -> Iterator[Scope]:
        """This scope and all that are nested in it."""
        pending = [self]
        while pending:
            scope = pending.pop()
            yield scope
            pending += scope.children.values()

    def walk_with(self, *words: str) -> Iterator[Scope]:
        """As `walk`, less the scopes whose text has none of the words. Those are not indexed."""
        rows = self.module.rows_with(words)
        pending = [self] if rows else []
        while pending:
            scope = pending.pop()
            if scope._spans_any(rows):
                yield scope
                pending += scope.children.values()

    def _spans_any(self, rows: list[int]) -> bool:
        # Python 3.11 gives wrong rows to the expressions in some f-strings.
        if not isinstance(self.node, ast.stmt):
            return True
        index = bisect_left(rows, self.node.lineno)
        return index < len(rows) and rows[index] <= (self.node.end_lineno or 0)

    @lazy
    def parents(self) -> dict[ast.AST, ast.AST]:
        """The parent of each of this scope's own nodes."""
        pending = trees.inside(self.node)
        parents: dict[ast.AST, ast.AST] = dict.fromkeys(pending, self.node)
        for node in pending:
            if type(node) is not ast.Name and type(node) is not ast.Constant:
                for child in trees.children(node):
                    parents[child] = node
                    pending.append(child)
        return parents

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes around `node`, innermost first, ending with the scope's own."""
        while node is not self.node:
            node = self.parents[node]
            yield node

    @lazy
    def host(self) -> Scope:
        """This scope or, for a comprehension, the scope that runs it."""
        return self.parent.host if self.is_comprehension and self.parent else self

    @lazy
    def results(self) -> list[ast.expr]:
        """What a function returns."""
        if isinstance(self.node, ast.Lambda):
            return [self.node.body]
        return [node.value for node in self.nodes(ast.Return) if node.value]

    @lazy
    def bindings(self) -> dict[str, list[Binding]]:
        """The bindings written in this scope, by name."""
        table: dict[str, list[Binding]] = {}
        for binding in _bindings(self):
            table.setdefault(binding.name, []).append(binding)
        return table

    @lazy
    def binding_at(self) -> dict[ast.AST, Binding]:
        return {each.node: each for bindings in self.bindings.values() for each in bindings}

    @lazy
    def _globals(self) -> Set[str]:
        return _declared(self.nodes(ast.Global))

    @lazy
    def _nonlocals(self) -> Set[str]:
        if self.is_comprehension:
            return {node.target.id for node in self.nodes(ast.NamedExpr)}
        return _declared(self.nodes(ast.Nonlocal))

    @lazy
    def inner_bindings(self) -> dict[str, list[Binding]]:
        """Bindings of this scope's names made from inside, by `global`, `nonlocal` or `:=`."""
        table: dict[str, list[Binding]] = {}
        for inner in self.walk_with("global", "nonlocal", ":="):
            for name in sorted(inner._globals | inner._nonlocals) if inner is not self else ():
                if name in inner.bindings and inner.owner(name) is self:
                    table.setdefault(name, []).extend(inner.bindings[name])
        return table

    def owner(self, name: str) -> Scope:
        """The scope whose variable `name` means here. A name bound nowhere is the module's."""
        found = self._owners.get(name)
        if found is None:
            found = self._owners[name] = self._owner(name)
        return found

    def _owner(self, name: str) -> Scope:
        scope = self
        while scope.parent is not None:
            if scope is self or not scope.is_class:
                if name in scope._globals:
                    break
                if name in scope.bindings and name not in scope._nonlocals:
                    return scope
            if scope.is_comprehension and name in scope._nonlocals:
                host = scope.host
                if name not in host._globals and name not in host._nonlocals:
                    return host
            scope = scope.parent
        return self.module.scope

    def all_bindings(self, name: str) -> list[Binding]:
        """Every binding of a name that this scope owns."""
        own = self.bindings.get(name, [])
        inner = self.inner_bindings.get(name)
        return own + inner if inner else own

    @lazy
    def captured(self) -> dict[str, list[tuple[ast.Name, Scope]]]:
        """Where nested scopes mention this scope's variables."""
        table: dict[str, list[tuple[ast.Name, Scope]]] = {}
        for inner in self.walk():
            for name in inner.nodes(ast.Name) if inner is not self else ():
                if name.id in self.bindings and inner.owner(name.id) is self:
                    table.setdefault(name.id, []).append((name, inner))
        return table


def _declared(statements: Sequence[ast.Global | ast.Nonlocal]) -> Set[str]:
    return {name for each in statements for name in each.names} if statements else _NO_NAMES


def _targets(
    scope: Scope,
    target: ast.expr,
    how: How,
    value: ast.AST | None,
    indices: tuple[int | None, ...] = (),
) -> Iterator[Binding]:
    if isinstance(target, ast.Name):
        yield Binding(target.id, how, target, scope, value, indices)
    elif isinstance(target, ast.Starred):
        yield from _targets(scope, target.value, How.OTHER, None)
    elif isinstance(target, ast.Tuple | ast.List):
        after_star = False
        for index, element in enumerate(target.elts):
            yield from _targets(
                scope, element, how, value, (*indices, None if after_star else index)
            )
            after_star = after_star or isinstance(element, ast.Starred)


def _bindings(scope: Scope) -> list[Binding]:
    found: list[Binding] = []
    if isinstance(scope.node, trees.Function):
        found += [Binding(e.arg, How.PARAMETER, e, scope) for e in trees.parameters(scope.node)]
    elif isinstance(scope.node, trees.Comprehension):
        first = scope.node.generators[0]
        found += _targets(scope, first.target, How.LOOP, first.iter)
    for kind, nodes in scope._groups.items():
        if kind is ast.Assign:  # Most bindings are, and are spared the general way.
            how = How.ASSIGNMENT
            for node in nodes:
                for target in node.targets:
                    if type(target) is ast.Name:
                        found.append(Binding(target.id, how, target, scope, node.value))
                    elif type(target) is not ast.Attribute:
                        found += _targets(scope, target, how, node.value)
        elif kind in _BINDERS:
            for node in nodes:
                found += _bound_by(scope, node)
    return found


_BINDERS = frozenset({
    ast.AnnAssign, ast.AugAssign, ast.NamedExpr, ast.For, ast.AsyncFor, ast.comprehension,
    ast.withitem, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef,
    ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping,
})  # fmt: skip


def _bound_by(scope: Scope, node: ast.AST) -> Iterator[Binding]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield Binding(node.name, How.DEFINITION, node, scope)
        case ast.Import() | ast.ImportFrom():
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                yield Binding(name, How.IMPORT, alias, scope, node)
        case ast.AnnAssign() | ast.NamedExpr() if node.value:
            yield from _targets(scope, node.target, How.ASSIGNMENT, node.value)
        case ast.AugAssign():
            yield from _targets(scope, node.target, How.AUGMENTED, node)
        case ast.For() | ast.AsyncFor() | ast.comprehension():
            yield from _targets(scope, node.target, How.LOOP, node.iter)
        case ast.withitem() if node.optional_vars:
            yield from _targets(scope, node.optional_vars, How.WITH, node.context_expr)
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() if node.name:
            yield Binding(node.name, How.OTHER, node, scope)
        case ast.MatchMapping() if node.rest:
            yield Binding(node.rest, How.OTHER, node, scope)


def value_scope(binding: Binding) -> Scope:
    """The scope in which `binding.value` is evaluated."""
    node, parent = binding.scope.node, binding.scope.parent
    if parent and isinstance(node, trees.Comprehension):
        return parent if binding.value is node.generators[0].iter else binding.scope
    return binding.scope
