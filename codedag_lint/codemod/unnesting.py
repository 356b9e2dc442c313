"""Gives the steps of a long expression statements of their own, as nested calls are hard to read.

`x = (a / 255 - m) / s` becomes three assignments. Nothing may run in another order than before.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from textwrap import shorten
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arrays.keeping import peek_at_locals
from codedag_lint.analysis.arrays.kinds import kind
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot
from codedag_lint.codemod.expressions import CannotRewrite, Recipe

#: From this many steps inside one another on, an expression is taken apart where it can be.
_FEWEST_STEPS = 3
#: The most operators and methods that may become calls inside one another.
_DEEPEST = 4
#: The most characters of code in a message.
_QUOTED = 50
_GUARDED = (ast.Try, ast.TryStar, ast.With, ast.AsyncWith)
#: A comment that tells a tool something about its own line.
_DIRECTIVE = re.compile(r"#.*\b(noqa|nosec|(type|pyright|pylint|pragma|fmt):)", re.IGNORECASE)


class Lift(NamedTuple):
    """An operation's result gets a name, just before the statement that it was part of."""

    name: str
    statement: ast.stmt


class TooDeep(CannotRewrite):
    def __init__(self, reason: str, outermost: ast.AST) -> None:
        super().__init__(reason)
        #: Those of the one expression that cannot be rewritten.
        self.nodes = set(ast.walk(outermost))


def lifts(recipes: Mapping[Operation, Recipe]) -> dict[Operation, Lift]:
    """Raises TooDeep if what remains would be nested too deeply."""
    moved: dict[ast.AST, Operation] = {e.node: e for e in recipes if recipes[e].function}
    kept = {node: each for node, each in moved.items() if "keep" in recipes[each].flags}
    found: dict[Operation, Lift] = {}
    for top in sorted(moved.values(), key=lambda each: len([*each.scope.ancestors(each.node)])):
        steps = [] if top in found else list(_inner_steps(top, kept))
        if (
            steps
            and _height(top, moved) >= _FEWEST_STEPS
            and any(map(_becomes_call, [top, *steps]))
        ):
            found |= _lifted(steps, {each.statement for each in found.values()})
    for operation in moved.values():
        around = [operation.node, *operation.scope.ancestors(operation.node)]
        depth = 0
        for outer in filter(None, map(moved.get, around)):
            depth += _becomes_call(outer)
            if outer in found:
                break
        if depth > _DEEPEST:
            text = shorten(operation.scope.module.source.segment(operation.node), _QUOTED)
            raise TooDeep(
                f"the rewrite would nest more than {_DEEPEST} calls around `{text}`. "
                "Split the expression first",
                next(each for each in reversed(around) if each in moved),
            )
    return found


def _height(operation: Operation, moved: Mapping[ast.AST, Operation]) -> int:
    operands = (moved[node] for node, _ in operation.inputs if node in moved)
    return 1 + max((_height(each, moved) for each in operands), default=0)


def _becomes_call(operation: Operation) -> bool:
    return operation.receiver is not None or not isinstance(operation.node, ast.Call)


def _inner_steps(outer: Operation, kept: Mapping[ast.AST, Operation]) -> Iterator[Operation]:
    """From the outside in, each the first operand of the one before that stays on the device."""
    while operands := [node for node, listed in outer.inputs if node in kept and not listed]:
        outer = kept[min(operands, key=trees.start)]
        if outer.spec.returns != "array":
            return
        yield outer


def _lifted(steps: list[Operation], taken: set[ast.stmt]) -> dict[Operation, Lift]:
    scope = steps[0].scope
    if not isinstance(scope.node, ast.FunctionDef | ast.AsyncFunctionDef) or peek_at_locals(scope):
        return {}
    statement = next(e for e in scope.ancestors(steps[0].node) if isinstance(e, ast.stmt))
    if statement in taken or not _has_room(statement, scope):
        return {}
    steps = list(takewhile(lambda step: _may_run_first(step.node, scope), steps))
    return dict.fromkeys(steps, Lift(_name(steps[-1], statement), statement)) if steps else {}


def _has_room(statement: ast.stmt, scope: Scope) -> bool:
    """It has its lines to itself, and no comment or handler would mean something else."""
    source = scope.module.source
    _, start, end = source.place(statement)
    if source.line(start.row)[: start.column - 1].strip() or "#" in source.segment(statement):
        return False
    is_continued = source.line(start.row - 1).rstrip("\r\n").endswith("\\")
    if is_continued or _DIRECTIVE.search(source.line(end.row)):
        return False
    around = [statement, *scope.ancestors(statement)]
    finals = (each for outer in around for each in getattr(outer, "finalbody", ()))
    if any(isinstance(e, ast.ExceptHandler) for e in around) or any(e in around for e in finals):
        return False
    return not any(isinstance(each, ast.NamedExpr) for each in ast.walk(statement))


def _may_run_first(node: ast.AST, scope: Scope) -> bool:
    """Whether it runs unconditionally, and after nothing that it could affect."""
    for parent in scope.ancestors(node):
        earlier = _run_before(node, parent)
        if earlier is None or not all(_is_settled(each, scope) for each in earlier):
            return False
        if isinstance(parent, ast.stmt):
            break
        node = parent
    return True


def _run_before(node: ast.AST, parent: ast.AST) -> list[ast.AST] | None:
    """The parent's other parts that run first. None if the node may not run, or runs late."""
    parts: list[ast.AST]
    match parent:
        case ast.Assign(_, value) | ast.AnnAssign(_, _, value) | ast.Return(value):
            return [] if value is node else None
        case ast.Expr() | ast.Yield() | ast.keyword() | ast.Attribute() | ast.UnaryOp():
            return []
        case ast.AugAssign(ast.Name() as first, _, second) | ast.BinOp(first, _, second):
            parts = [first, second]
        case ast.Subscript(first, second):
            parts = [first, second]
        case ast.Call(function, arguments, keywords):
            parts = [function, *arguments, *keywords]
        case ast.Tuple(items) | ast.List(items):
            parts = [*items]
        case _:
            return None
    return parts[: parts.index(node)]


def _is_settled(node: ast.AST, scope: Scope) -> bool:
    """Whether evaluating it does nothing, and gives the same if a step has run before."""
    match node:
        case ast.Constant() | ast.UnaryOp(_, ast.Constant()):
            return True
        case ast.keyword(str(), value):
            return _is_settled(value, scope)
        case ast.Name(name):
            owner = scope.owner(name)
            return not owner.inner_bindings.get(name) and (
                owner is scope or len(owner.all_bindings(name)) < 2
            )
        case ast.Attribute(ast.Name() as items, "append"):
            return _is_settled(items, scope)
    return isinstance(node, ast.Attribute) and bool(names.dotted(node, scope))


def _is_private(name: str, scope: Scope) -> bool:
    return scope.owner(name) is scope and name not in scope.captured


def _name(first: Operation, statement: ast.stmt) -> str:
    """The variable whose value is about to be dropped anyway, or else a new one."""
    scope, inside = first.scope, set(ast.walk(first.node))
    arrays = [node for node, _ in first.inputs if kind(Spot(node, scope))]
    match statement, arrays:
        case (ast.Assign([ast.Name(old)], value), _) | (
            ast.Return(ast.expr() as value),
            [ast.Name(old), *_],
        ):
            is_read = any(getattr(e, "id", "") == old and e not in inside for e in ast.walk(value))
            is_guarded = any(isinstance(each, _GUARDED) for each in scope.ancestors(statement))
            if _is_private(old, scope) and not (is_read or is_guarded):
                return old
    taken = {node.id for each in scope.walk() for node in each.nodes(ast.Name)}
    choices = (f"values{number if number > 1 else ''}" for number in count(1))
    return next(name for name in choices if name not in taken and name not in scope.bindings)
