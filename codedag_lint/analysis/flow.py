"""Reaching definitions: which bindings of a name can each read see.

The answer may hold a binding too many, and never one too few. That is the side on which a proof
that a value stays out of sight has to err.
"""

import ast
from collections.abc import Iterable

from codedag_lint.analysis import trees
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Binding, How, Scope


class Flow:
    """The flow of one scope. A state is a set of bindings, as the bits of an integer."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._bindings = list(scope.binding_at.values())
        self._bit = {binding.node: 1 << i for i, binding in enumerate(self._bindings)}
        self._same_name = {
            name: sum(self._bit[binding.node] for binding in bindings)
            for name, bindings in scope.bindings.items()
        }
        self._reaching: dict[ast.Name, int] = {}
        self._reads: dict[str, list[ast.Name]] = {}
        self._carried: dict[ast.stmt, int] = {}
        self._made = self._breaks = self._continues = self._handler_depth = 0
        #: Reads inside an `except` or `finally` block.
        self.in_handler: set[ast.Name] = set()
        if isinstance(scope.node, ast.Lambda | trees.Comprehension):
            self._simple(trees.inside(scope.node), sum(self._bit.values()), certain=False)
        else:
            given = [each.node for each in self._bindings if each.how is How.PARAMETER]
            self._block(scope.node.body, sum(self._bit[node] for node in given))

    def definitions(self, read: ast.Name) -> list[Binding]:
        found, bits = [], self._reaching.get(read, 0)
        while bits:
            lowest = bits & -bits
            found.append(self._bindings[lowest.bit_length() - 1])
            bits ^= lowest
        return found

    def reads(self, binding: Binding) -> list[ast.Name]:
        """The reads in this scope that can see `binding`, the target of a `+=` included."""
        bit = self._bit[binding.node]
        return [read for read in self._reads.get(binding.name, ()) if self._reaching[read] & bit]

    def _read(self, name: ast.Name, state: int) -> None:
        if name not in self._reaching:
            self._reads.setdefault(name.id, []).append(name)
        self._reaching[name] = self._reaching.get(name, 0) | state & self._same_name[name.id]
        if self._handler_depth:
            self.in_handler.add(name)

    def _bind(self, node: ast.AST, state: int, *, certain: bool = True) -> int:
        bit = self._bit[node]
        self._made |= bit
        if certain:
            state &= ~self._same_name[self._scope.binding_at[node].name]
        return state | bit

    def _simple(self, roots: Iterable[ast.AST | None], state: int, *, certain: bool = True) -> int:
        """Code without control flow: it reads, and then it binds."""
        pending = [root for root in roots if root is not None]
        reads, bound = [], []
        for node in pending:
            if node in self._bit:
                bound.append(node)
            if type(node) is ast.Name:
                if node.id in self._same_name and type(node.ctx) is ast.Load:
                    reads.append(node)
            elif type(node) is ast.NamedExpr:
                state = self._bind(node.target, state, certain=False)
                pending.append(node.value)
            elif type(node) is not ast.Constant:
                if type(node) is ast.AugAssign and type(node.target) is ast.Name:
                    reads.append(node.target)
                pending += trees.children(node)
        for name in reads:
            self._read(name, state)
        for node in bound:
            state = self._bind(node, state, certain=certain)
        return state

    def _block(self, body: list[ast.stmt], state: int) -> int:
        for statement in body:
            state = self._statement(statement, state)
        return state

    def _statement(self, node: ast.stmt, state: int) -> int:
        match node:
            case ast.Assign() | ast.Expr():
                return self._simple([node], state)
            case ast.If():
                return self._if(node, state)
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._loop(node, state)
            case ast.Try() | ast.TryStar():
                return self._try(node, state)
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    state = self._simple([item], state)
                after, anywhere = self._interruptible(node.body, state)
                certain = all(self._never_swallows(item.context_expr) for item in node.items)
                return after if certain else anywhere
            case ast.Match():
                state = after = self._simple([node.subject], state)
                for case in node.cases:
                    state = self._simple([case.pattern], state, certain=False)
                    state = self._simple([case.guard], state)
                    after |= state | self._block(case.body, state)
                return after
            case ast.Break():
                self._breaks |= state
                return 0
            case ast.Continue():
                self._continues |= state
                return 0
        state = self._simple([node], state)
        return 0 if isinstance(node, ast.Return | ast.Raise) else state

    def _if(self, node: ast.If, state: int) -> int:
        after = 0
        while True:  # A long run of `elif` nests in the tree, but not on our stack.
            state = self._simple([node.test], state)
            after |= self._block(node.body, state)
            if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
                return after | self._block(node.orelse, state)
            node = node.orelse[0]

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, state: int) -> int:
        if not isinstance(node, ast.While):
            state = self._simple([node.iter], state)
        outer = self._breaks, self._continues
        # What a turn carries to the next does not depend on the state, so it is found only once.
        if node not in self._carried:
            self._carried[node] = self._turn(node, 0)[1]
        head, _ = self._turn(node, state | self._carried[node])
        breaks = self._breaks
        self._breaks, self._continues = outer
        endless = isinstance(node, ast.While) and getattr(node.test, "value", None) is True
        return breaks | self._block(node.orelse, 0 if endless else head)

    def _turn(self, node: ast.For | ast.AsyncFor | ast.While, state: int) -> tuple[int, int]:
        """The state when the loop ends by itself, and the state that goes round again."""
        self._breaks = self._continues = 0
        if isinstance(node, ast.While):
            state = entered = self._simple([node.test], state)
        else:
            entered = self._simple([node.target], state)
        after = self._block(node.body, entered)
        return state, after | self._continues

    def _interruptible(self, body: list[ast.stmt], state: int) -> tuple[int, int]:
        """The state after `body`, and every state in which an exception can leave it."""
        outer, self._made = self._made, 0
        after = self._block(body, state)
        anywhere = state | self._made
        self._made |= outer
        return after, anywhere

    def _try(self, node: ast.Try | ast.TryStar, state: int) -> int:
        outer, self._made = self._made, 0
        jumps = self._breaks, self._continues
        after, anywhere = self._interruptible(node.body, state)
        after = self._block(node.orelse, after)
        self._handler_depth += 1
        for handler in node.handlers:
            entered = self._simple([handler.type], anywhere)
            if handler in self._bit:
                entered = self._bind(handler, entered)
            after |= self._block(handler.body, entered)
            if isinstance(node, ast.TryStar):
                anywhere |= self._made
        if node.finalbody:
            jumped = jumps != (self._breaks, self._continues)
            after = self._block(node.finalbody, state | self._made)
            if jumped or self._breaks or self._continues:
                self._breaks |= after
                self._continues |= after
        self._handler_depth -= 1
        self._made |= outer
        return after

    def _never_swallows(self, manager: ast.expr) -> bool:
        """True for `open` and torch's context managers, which let every exception through."""
        root = manager.func if isinstance(manager, ast.Call) else None
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name):
            return False
        bindings = self._scope.owner(root.id).all_bindings(root.id)
        if not bindings:
            return root.id == "open"
        return all(_imported_from(binding).partition(".")[0] == "torch" for binding in bindings)


def _imported_from(binding: Binding) -> str:
    if isinstance(binding.value, ast.ImportFrom):
        return "." * binding.value.level + (binding.value.module or "")
    return binding.node.name if isinstance(binding.node, ast.alias) else ""


@per_scope
def flow(scope: Scope) -> Flow:
    return Flow(scope)


def definitions(name: ast.Name, scope: Scope) -> list[Binding]:
    """The bindings that a read of `name` can see. Empty for a builtin or a star import."""
    owner = scope.owner(name.id)
    bindings = owner.all_bindings(name.id)
    if owner is not scope or (len(bindings) < 2 and not scope.is_class):
        return bindings
    reaching = flow(scope).definitions(name)
    if scope.is_class and not reaching:
        return scope.module.scope.all_bindings(name.id)
    return reaching + scope.inner_bindings.get(name.id, [])


def reads(binding: Binding) -> list[tuple[ast.Name, Scope]]:
    """The reads in the binding's module that can see it, those of nested scopes included."""
    scope = binding.scope
    owner = scope.owner(binding.name)
    found = [(name, scope) for name in flow(scope).reads(binding)]
    if owner is not scope:
        found += [(name, owner) for name in owner.nodes(ast.Name) if name.id == binding.name]
    found += owner.captured.get(binding.name, ())
    return [
        (name, where)
        for name, where in found
        if isinstance(name.ctx, ast.Load) or isinstance(where.parents[name], ast.AugAssign)
    ]
