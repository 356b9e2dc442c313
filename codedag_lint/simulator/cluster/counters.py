"""Finds the counters that end the loops which a rank is in, such as `step` in `while step < n`."""

import ast
import inspect
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from codedag_lint.simulator.cluster.sources import tree_of
from codedag_lint.simulator.messages import Line
from codedag_lint.simulator.sites import is_users

_LIMITING = ast.Lt | ast.LtE | ast.Gt | ast.GtE | ast.Eq | ast.NotEq
_ENDLESS = ("count", "cycle", "repeat")
#: A file, and the row and column of a variable in it.
Place = tuple[str, int, int]


class Reading(NamedTuple):
    value: int
    #: What it is compared with, if that is a plain number.
    limit: int | None
    #: Whether its loop has no other end. Otherwise the data may run out first.
    is_sole: bool


def _called(node: ast.expr) -> str:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name
    return ""


def _loops(filename: str, row: int) -> Iterator[ast.For | ast.While]:
    tree = tree_of(filename)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.For | ast.While) and node.lineno <= row <= (node.end_lineno or 0):
            yield node


def _has_no_end(loop: ast.For | ast.While) -> bool:
    if isinstance(loop, ast.While):
        return isinstance(loop.test, ast.Constant)
    return any(_called(e) in _ENDLESS for e in ast.walk(loop.iter) if isinstance(e, ast.Call))


def is_in_endless_loop(lines: tuple[Line, ...]) -> bool:
    return any(_has_no_end(loop) for line in lines for loop in _loops(line.filename, line.row))


def _leaves(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return _called(statement.value) == "exit"
    return isinstance(statement, ast.Break | ast.Return)


def _compared(test: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    for node in ast.walk(test):
        match node:
            case ast.Compare(left, [operator], [right]) if isinstance(operator, _LIMITING):
                for side, other in ((left, right), (right, left)):
                    is_offset = isinstance(side, ast.BinOp) and isinstance(side.op, ast.Add)
                    yield getattr(side, "left", side) if is_offset else side, other


def _candidates(loop: ast.For | ast.While) -> Iterator[tuple[ast.expr, ast.expr | None, bool]]:
    """Each with its limit, and whether the loop ends by it alone."""
    if isinstance(loop, ast.While):
        yield from ((*pair, True) for pair in _compared(loop.test))
    elif any(_called(e).endswith("range") for e in ast.walk(loop.iter) if isinstance(e, ast.Call)):
        yield loop.target, None, True
    for node in ast.walk(loop):
        if isinstance(node, ast.If) and any(map(_leaves, node.body)):
            yield from ((*pair, False) for pair in _compared(node.test))


def _value(node: ast.expr | None, frame: FrameType) -> object:
    """It runs none of the script's code."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return frame.f_locals.get(name, frame.f_globals.get(name))
        case ast.Attribute(owner, name):
            return inspect.getattr_static(_value(owner, frame), name, None)
        case ast.Subscript(owner, ast.Constant(key)):
            held = _value(owner, frame)
            return dict.get(held, key) if isinstance(held, dict) else None
    return None


def read() -> dict[Place, Reading]:
    found = {}
    for frame, row in traceback.walk_stack(sys._getframe()):
        filename = frame.f_code.co_filename
        for loop in _loops(filename, row) if is_users(filename) else ():
            for counter, bound, is_sole in _candidates(loop):
                value, limit = _value(counter, frame), _value(bound, frame)
                if type(value) is int:
                    reading = Reading(value, limit if type(limit) is int else None, is_sole)
                    found[filename, counter.lineno, counter.col_offset] = reading
    return found
