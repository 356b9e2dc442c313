"""The proof, within one function, that every use of a deferred image is a step or the result."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.arrays.keeping import peek_at_locals
from codedag_lint.analysis.flow import definitions, flow
from codedag_lint.analysis.scopes import Binding, How, Scope
from codedag_lint.analysis.spots import MAX_KEYS, Keys, key_of
from codedag_lint.analysis.tails import lending, marks
from codedag_lint.analysis.tails.containers import field_key, is_fresh
from codedag_lint.analysis.tails.obstacles import STORED, TYPE_TEST, reason_for
from codedag_lint.analysis.tails.steps import Step, step_at
from codedag_lint.analysis.trees import is_none

_DISPLAYS = (ast.Tuple, ast.List, ast.Dict, ast.IfExp)


class Obstacle(NamedTuple):
    node: ast.AST
    scope: Scope
    #: What happens to the image there, as a clause.
    reason: str


class Wrapping(NamedTuple):
    """An expression that needs a mark around it."""

    node: ast.expr
    scope: Scope
    #: `defer`, `give` or `store`.
    mark: str
    #: For `store`, the name of the dict.
    target: str = ""


@dataclass
class Run:
    """What becomes of an image from some step on."""

    steps: list[Step] = field(default_factory=list)
    #: The functions that take it, each with the parameter and the keys in that.
    accepted: set[tuple[Scope, Keys]] = field(default_factory=set)
    #: Where it is in the result.
    exits: set[Keys] = field(default_factory=set)
    obstacle: Obstacle | None = None
    #: After an obstacle: the first step that only the obstacle keeps from the batch.
    ending: Step | None = None
    #: The marks that it lacks, for dicts that the image is stored in.
    wrappings: list[Wrapping] = field(default_factory=list)
    #: The function's arguments that the image may be stored in.
    borrowed: set[lending.Slot] = field(default_factory=set)

    def absorb(self, other: "Run") -> None:
        """Adds all but the exits and what is borrowed, which are another function's."""
        self.steps += [step for step in other.steps if step not in self.steps]
        self.accepted |= other.accepted
        self.wrappings += [each for each in other.wrappings if each not in self.wrappings]
        # A test of the type stops a tail too, but says less of why.
        if self.obstacle is None or (other.obstacle and self.obstacle.reason == TYPE_TEST):
            self.obstacle = other.obstacle
        self.ending = self.ending or other.ending

    @property
    def conversion(self) -> Step | None:
        return next((step for step in self.steps if step.widens), None)


#: Given a call, the argument that holds the image, and the keys in it: what the callee does.
Passing = Callable[[ast.Call, ast.expr, Keys], Run]


class Follower:
    """Keys say where in a value the image is. `...` among them is a key that is not known."""

    def __init__(self, scope: Scope, run: Run, passing: Passing) -> None:
        self._scope, self._run, self._passing = scope, run, passing
        self._pending: list[tuple[ast.AST, Keys]] = []
        self._seen: set[tuple[ast.AST, Keys]] = set()

    def value(self, node: ast.AST, paths: frozenset[Keys] | set[Keys] = marks.WHOLE) -> Run:
        self._pending += [(node, keys) for keys in sorted(paths, key=repr)]
        return self._finish()

    def parameter(self, name: str, keys: Keys) -> Run:
        bindings = self._scope.bindings.get(name, ())
        for binding in (each for each in bindings if each.how is How.PARAMETER):
            self._variable(binding, keys)
        return self._finish()

    def lend(self, call: ast.Call, borrowed: set[lending.Slot]) -> None:
        """The callee stores the image in these arguments."""
        scope = self._scope
        given: list[tuple[object, ast.expr]] = [*enumerate(call.args)]
        given += [(each.arg, each.value) for each in call.keywords]
        for written in (argument for slot, argument in given if slot in borrowed):
            argument = marks.ungiven(written, scope)
            if not lending.may_give(argument, call, scope):
                self._stop(argument, STORED)
            elif argument is written:
                self._run.absorb(Run(wrappings=[Wrapping(argument, scope, "give")]))
            if isinstance(argument, ast.Name):
                self._run.borrowed |= lending.slots(argument, scope)

    def _finish(self) -> Run:
        for node, keys in self._pending:
            if (node, keys) not in self._seen:
                self._seen.add((node, keys))
                if len(keys) > MAX_KEYS or not self._use(node, keys):
                    self._stop(node, reason_for(node, self._scope, is_image=not keys))
        return self._run

    def _stop(self, node: ast.AST, reason: str) -> None:
        self._run.absorb(Run(obstacle=Obstacle(node, self._scope, reason)))

    def _next(self, node: ast.AST, keys: Keys) -> bool:
        self._pending.append((node, keys))
        return True

    def _use(self, node: ast.AST, keys: Keys) -> bool:
        """Whether the use is a safe one."""
        scope = self._scope
        parent = scope.parents[node]
        # A container may not get a second name: finishing its images replaces it with a copy.
        may_alias = bool(keys) and isinstance(node, ast.Name | ast.Subscript | ast.Attribute)
        if may_alias:
            outer = (each for each in scope.ancestors(node) if not isinstance(each, _DISPLAYS))
            may_alias = not isinstance(next(outer), ast.Return)
        match parent:
            case ast.Expr():
                return True
            case ast.Return() | ast.Yield() | ast.Lambda():
                self._run.exits.add(keys)
                return not isinstance(parent, ast.Lambda) or parent is scope.node
            case ast.ListComp(item) | ast.DictComp(_, item) if parent is scope.node:
                self._run.exits.add((..., *keys))
                return node is item and not may_alias
            case ast.GeneratorExp(item) if parent is scope.node:
                self._run.exits.add(keys)
                return node is item and not may_alias
            case ast.IfExp(test) if node is not test and not may_alias:
                return self._next(parent, keys)
            case ast.Compare(_, [ast.Is() | ast.IsNot()], [other]) if is_none(other):
                return True
            case ast.Assign([target]) | ast.AnnAssign(target):
                is_unpacked = isinstance(target, ast.Tuple | ast.List)
                return (is_unpacked or not may_alias) and self._assign(target, keys)
            case ast.Tuple(items, ast.Load()) | ast.List(items, ast.Load()) if not may_alias:
                is_plain = not any(isinstance(each, ast.Starred) for each in items)
                position = [each is node for each in items].index(True)
                return self._next(parent, (position if is_plain else ..., *keys))
            case ast.Dict(labels, values) if node in values and not may_alias:
                label = labels[[each is node for each in values].index(True)]
                return self._next(parent, keys if label is None else (_key(label), *keys))
        call = scope.parents[parent] if isinstance(parent, ast.keyword) else parent
        if isinstance(call, ast.Call) and node is not call.func:
            assert isinstance(node, ast.expr)
            return self._argument(call, node, keys)
        return self._of_container(node, parent, keys) if keys else self._of_image(node, parent)

    def _of_image(self, node: ast.AST, parent: ast.AST) -> bool:
        if isinstance(parent, ast.Attribute):
            if parent.attr in ("shape", "dtype", "ndim", "size", "device"):
                return isinstance(parent.ctx, ast.Load)
            parent = self._scope.parents[parent]
        return self._step(parent, node)

    def _step(self, node: ast.AST, image: ast.AST) -> bool:
        step = step_at(node, self._scope)
        if step is None or step.image is not image:
            return False
        self._run.absorb(Run([step]))
        if isinstance(node, ast.AugAssign):
            return self._assign(node.target, ())
        return self._next(node, ())

    def _of_container(self, node: ast.AST, parent: ast.AST, keys: Keys) -> bool:
        outer = self._scope.parents.get(parent)
        match parent:
            case ast.Subscript(value, _, ast.Load()) if value is node:
                key = self._label(parent)
                is_other = key is not ... and keys[0] not in (key, ...)
                return key is not None and (is_other or self._next(parent, keys[1:]))
            case ast.Subscript(value, _, ast.Store()) if value is node:
                key = self._label(parent)
                is_other = key is not ... and keys[0] not in (key, ...)
                if key is None or is_other or not isinstance(outer, ast.AugAssign):
                    return key is not None
                # The result takes the place of the image, so it needs no proof of its own.
                step = None if keys[1:] else step_at(outer, self._scope)
                self._run.absorb(Run([step] if step else []))
                return step is not None
            case ast.BinOp(left, ast.Add(), ast.Tuple()) if left is node:
                return isinstance(keys[0], int) and self._next(parent, keys)
            case ast.Attribute(_, "update" | "append") if isinstance(outer, ast.Call):
                return outer.func is parent
            case ast.Attribute(_, "get" | "pop") if isinstance(outer, ast.Call) and outer.args:
                key = key_of(outer.args[0])
                is_named = outer.func is parent and isinstance(key, str)
                return is_named and (keys[0] not in (key, ...) or self._next(outer, keys[1:]))
            case ast.Attribute(_, "keys") if isinstance(outer, ast.Call) and outer.func is parent:
                test = self._scope.parents[outer]
                return isinstance(test, ast.Compare) and self._of_container(outer, test, keys)
            case ast.Compare(_, [ast.In() | ast.NotIn()], [container]):
                return container is node and isinstance(keys[0], str)
        return False

    def _label(self, item: ast.Subscript) -> object:
        """`...` for the variable of a loop over the keys of a dict. None if it may be a slice."""
        is_looped = lending.is_looped_key(item, self._scope)
        return ... if is_looped else key_of(item.slice)

    def _argument(self, call: ast.Call, node: ast.expr, keys: Keys) -> bool:
        scope = self._scope
        if marks.mark(call, "defer", scope) or marks.mark(call, "give", scope):
            return self._next(call, keys)
        if marks.mark(call, "store", scope):
            return node is not call.args[0] or self._next(call, keys)
        if not keys and self._step(call, node):
            return True
        if not keys and (key := field_key(call, node, scope)) is not None:
            return self._next(call, (key,))
        match call:
            case ast.Call(ast.Attribute(ast.Name() as owner, "append")) if not keys:
                return self._store(owner, (...,))
        library = names.dotted(marks.callee(call, scope), scope)
        if library == "builtins.len":
            return True
        if library and not marks.mark(call.func, "step", scope):
            return False
        if keys and (... in keys or not self._is_given_up(node, call)):
            return False
        inner = self._passing(call, node, keys)
        self._run.absorb(inner)
        self.lend(call, inner.borrowed)
        self._pending += [(call, each) for each in sorted(inner.exits, key=repr)]
        return True

    def _is_given_up(self, container: ast.expr, call: ast.Call) -> bool:
        """Whether nothing will look for the callee's writes in it, since those may go to a copy."""
        if not isinstance(container, ast.Name):
            return not isinstance(container, ast.Subscript | ast.Attribute)
        is_returned = isinstance(self._scope.parents[call], ast.Return)
        return is_returned or lending.is_last_use(container, call, self._scope)

    def _assign(self, target: ast.expr, keys: Keys) -> bool:
        match target:
            case ast.Name():
                self._variable(self._scope.binding_at[target], keys)
                return True
            case ast.Tuple(items) | ast.List(items) if keys and not isinstance(keys[0], str):
                if any(isinstance(each, ast.Starred) for each in items):
                    return False
                wanted = (each for index, each in enumerate(items) if keys[0] in (index, ...))
                return all(self._assign(each, keys[1:]) for each in wanted)
            case ast.Subscript(ast.Name() as owner, index) if not keys:
                if isinstance(index, ast.Slice):
                    return False
                return self._store(owner, (_key(index),)) or self._store_in_lent(owner, target)
        return False

    def _store(self, owner: ast.Name, keys: Keys) -> bool:
        """Only a container that this call of the function has made may hold a deferred image."""
        bindings = definitions(owner, self._scope)
        if not bindings or not all(is_fresh(each, self._scope) for each in bindings):
            return False
        return all(each.value is not None and self._next(each.value, keys) for each in bindings)

    def _store_in_lent(self, owner: ast.Name, target: ast.Subscript) -> bool:
        scope, key = self._scope, self._label(target)
        statement = scope.parents[target]
        if not (isinstance(statement, ast.Assign) and (key is ... or isinstance(key, str))):
            return False
        if not lending.is_private(owner, scope) or peek_at_locals(scope):
            return False
        mark = marks.mark(statement.value, "store", scope)
        if not mark or [getattr(each, "id", "") for each in mark.args[1:]] != [owner.id]:
            self._run.absorb(Run(wrappings=[Wrapping(statement.value, scope, "store", owner.id)]))
        self._run.borrowed |= lending.slots(owner, scope)
        self._pending += [(read, (key,)) for read in lending.reads_after(owner, statement, scope)]
        return True

    def _variable(self, binding: Binding, keys: Keys) -> None:
        scope, name = self._scope, binding.name
        if scope.owner(name) is not scope:
            self._stop(binding.node, STORED)
        elif name in scope.captured:
            self._stop(scope.captured[name][0][0], "is seen by a nested scope")
        elif peek := peek_at_locals(scope):
            self._stop(peek, "is seen by code that reads the function's variables")
        else:
            reads = sorted(
                flow(scope).reads(binding), key=lambda each: (each.lineno, each.col_offset)
            )
            self._pending += [(read, keys) for read in reads]


def _key(node: ast.expr) -> object:
    key = key_of(node)
    return ... if key is None else key
