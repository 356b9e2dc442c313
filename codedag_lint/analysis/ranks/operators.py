"""Python's operators and subscripts, on the values of all ranks at once."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from codedag_lint.analysis.ranks import worlds
from codedag_lint.analysis.ranks.things import Shard
from codedag_lint.analysis.ranks.values import (
    DATA,
    ITEM,
    PROVENANCE,
    UNKNOWN,
    VARYING,
    Mark,
    Value,
    computed,
    constant,
    joined,
    tidy,
)
from codedag_lint.analysis.ranks.worlds import COUNT, UNSURE


def _on_numbers(function: Callable[[Any, Any], object]) -> Callable[[Any, Any], object]:
    """Never on text, which `*` and `%` can make as large as the linted code likes."""
    return lambda a, b: function(a, b) if {type(a), type(b)} <= {int, float, bool} else UNSURE


def _short(function: Callable[[Any, Any], object]) -> Callable[[Any, Any], object]:
    return _on_numbers(lambda a, b: function(a, b) if abs(b) < 64 else UNSURE)


_BINARY: dict[type, Callable[[Any, Any], object]] = {
    ast.Add: _on_numbers(operator.add),
    ast.Sub: _on_numbers(operator.sub),
    ast.Mult: _on_numbers(operator.mul),
    ast.Div: _on_numbers(operator.truediv),
    ast.FloorDiv: _on_numbers(operator.floordiv),
    ast.Mod: _on_numbers(operator.mod),
    ast.Pow: _short(operator.pow),
    ast.LShift: _short(operator.lshift),
    ast.RShift: _short(operator.rshift),
    ast.BitAnd: _on_numbers(operator.and_),
    ast.BitOr: _on_numbers(operator.or_),
    ast.BitXor: _on_numbers(operator.xor),
}
_COMPARISONS: dict[type, Callable[[Any, Any], object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: lambda a, b: a == b and type(a) is type(b),
    ast.IsNot: lambda a, b: a != b or type(a) is not type(b),
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}


def is_rank(value: Value) -> bool:
    return value.lanes in (worlds.GLOBAL, worlds.LOCAL)


def elementwise(*operands: Value) -> Value:
    """What a tensor computed from these inherits. A rank among them makes its content vary."""
    marks = Mark.NONE
    for each in operands:
        marks |= each.marks & (DATA | Mark.WORLD)
    tensors = [each for each in operands if each.lanes is None]
    if any(each.shape for each in tensors) and any(each.by_rank for each in operands):
        marks |= Mark.VARIES
    shape = next((each.shape for each in tensors if each.ragged), None)
    shape = shape or (tensors[0].shape if len(tensors) == 1 else None)
    return Value(
        None, marks, shape, graph=next((each.graph for each in operands if each.graph), "")
    )


def binary(op: ast.operator, left: Value, right: Value) -> Value:
    left, right = left.firm, right.firm
    if isinstance(op, ast.MatMult):
        product = elementwise(left, right)
        return Value(marks=product.marks & Mark.VARIES, graph=product.graph)
    if isinstance(op, ast.Mult) and (left.field(0) or right.field(0)):
        items, times = (left, right) if left.field(0) else (right, left)
        lengths = computed(lambda n, m: (n * m,), Value(items.lengths), times)
        return Value(None, lengths.marks, lengths.lanes, fields=((ITEM, item(items)),))
    if left.fields or right.fields:
        return Value(marks=(left.marks | right.marks) & (Mark.WORLD | Mark.UNORDERED))
    result = computed(_BINARY.get(type(op), lambda *_: UNSURE), left, right)
    if result.lanes is not None:
        return result._replace(marks=result.marks & ~(Mark.GLOBAL | Mark.LOCAL))
    if isinstance(op, ast.Mod) and Mark.COUNTER in left.marks:
        return Value(marks=Mark.COUNTER | Mark.DEALT)
    if isinstance(op, ast.Mod) and is_rank(left) and not right.varies:
        return Value(worlds.LOCAL, Mark.GUESS)  # the rank within a node, a stage or a group
    return elementwise(left, right).marked((left.marks | right.marks) & Mark.UNORDERED)


def compared(op: ast.cmpop, left: Value, right: Value) -> Value:
    left, right = left.firm, right.firm
    result = computed(_COMPARISONS[type(op)], left, right)
    if result.lanes is not None:
        return result
    is_negative = isinstance(op, ast.NotEq | ast.NotIn | ast.IsNot)
    if isinstance(op, ast.Is | ast.IsNot):
        return UNKNOWN
    for rank, other in ((left, right), (right, left)):
        if is_rank(rank) and Mark.DEALT in other.marks:
            return Value(marks=Mark.DEALT)
        picks = isinstance(op, ast.Eq | ast.NotEq)
        if is_rank(rank) and picks and Mark.COUNTER in other.marks:
            return Value(marks=Mark.COUNTER)
        among = isinstance(op, ast.In | ast.NotIn) and rank is left
        if is_rank(rank) and other.lanes is None and (picks or among) and not other.marks & DATA:
            lanes = tuple((each == 0) != is_negative for each in rank.lanes or ())
            return Value(lanes, rank.marks & PROVENANCE | Mark.GUESS)
    if isinstance(op, ast.In | ast.NotIn):
        return UNKNOWN
    return elementwise(left, right)._replace(graph="")


def combined(op: ast.boolop, operands: list[Value]) -> Value:
    """`and` and `or`. An operand that is not known leaves a lane open, unless another decides."""
    decisive = isinstance(op, ast.Or)
    columns = [each.firm.lanes or (UNSURE,) * COUNT for each in operands]
    entries: list[object] = []
    for row in zip(*columns, strict=True):
        decided = [each for each in row if each is not UNSURE and bool(each) is decisive]
        if decided:
            first = row.index(decided[0])
            entries.append(decisive if UNSURE in row[:first] else decided[0])
        else:
            entries.append(UNSURE if UNSURE in row else row[-1])
    marks = Mark.NONE
    for each in operands:
        marks |= each.marks & PROVENANCE | (Mark.VARIES if each.is_true_by_data else Mark.NONE)
    is_default = decisive and operands[0].firm.lanes is None and type(entries[0]) is bool
    if is_default and not all(isinstance((e.lanes or (False,))[0], bool) for e in operands):
        entries = [UNSURE] * COUNT  # `given or 8`: true, but of a value that is not known
    lanes = tidy(tuple(entries))
    thing = next((each.thing for each in operands if each.thing), None)
    return Value(lanes, marks & ~Mark.VARIES if lanes else marks, thing=thing)


def item(container: Value) -> Value:
    """Any item of a container, or any row of a tensor."""
    if isinstance(container.thing, Shard):
        return container.field(ITEM) or VARYING
    known = [value for key, value in container.fields if key == ITEM or isinstance(key, int)]
    if known:
        found = joined(known).soft.marked(container.marks & Mark.VARIES)
        return found._replace(graph=found.graph or container.graph)
    return Value(marks=container.marks & (Mark.VARIES | Mark.COMMON), graph=container.graph)


def indexed(container: Value, index: Value) -> Value:
    key = index.constant
    if isinstance(key, int) and key < 0 and isinstance(Value(container.lengths).constant, int):
        key += (container.lengths or (0,))[0]  # type: ignore[operator]
    if key is not UNSURE and (known := container.field(key)):
        return known
    picked = computed(operator.getitem, container, index)
    if picked.lanes is not None:
        return picked
    if index.by_rank:
        things = [each.thing for _, each in container.fields if each.thing]
        if things:
            return Value(thing=joined(Value(thing=each) for each in things).thing)
        return _own_share(container)._replace(graph=container.graph)
    if index.varies:
        return Value(marks=DATA if index.dtype == BOOLEAN else Mark.VARIES, graph=container.graph)
    if isinstance(key, str):
        return Value(marks=container.marks & Mark.VARIES, graph=container.graph)
    return item(container)


#: The `dtype` of the result of comparing tensors.
BOOLEAN = constant("torch.bool").lanes


def _own_share(container: Value) -> Value:
    """`parts[rank]`."""
    parts = [each for key, each in container.fields if isinstance(key, int)]
    lengths = {each.lengths for each in parts}
    if len(lengths) > 1 and None not in lengths:
        return Value(marks=DATA)
    return Value(marks=Mark.VARIES | (container.field(ITEM) or UNKNOWN).marks & Mark.RAGGED)


def sliced(container: Value, bounds: list[Value], fitted: bool) -> Value:
    """`fitted`: the function is seen to make a length divisible by the number of ranks."""
    start, stop, step = bounds = [each.firm for each in bounds]
    own = Mark.VARIES if any(each.by_rank or each.varies for each in bounds) else Mark.NONE
    result = Value(None, container.marks & (DATA | Mark.WORLD) | own, graph=container.graph)
    result = result._replace(thing=container.thing if isinstance(container.thing, Shard) else None)
    lengths = computed(
        lambda n, *part: (len(range(n)[slice(*part)]),), Value(container.lengths), *bounds
    )
    if lengths.lanes is not None:
        return result._replace(shape=even_where_meant(lengths.lanes))
    if Mark.WORLD in start.marks | stop.marks:
        return result.marked(Mark.WORLD)
    strided = is_rank(start) and stop.constant is None and step.constant is not None
    if strided and not fitted and Mark.WORLD not in container.marks:
        return result.marked(Mark.RAGGED)
    if start.constant is None and (stop.varies or stop.by_rank):
        return result.marked(Mark.RAGGED)
    # Cutting to a length that all ranks share is how ragged data is evened out.
    return result if stop.constant is None else result._replace(marks=result.marks & ~Mark.RAGGED)


def even_where_meant(shape: worlds.Lanes) -> worlds.Lanes | None:
    """A constant length that one model job divides evenly was chosen for a job like that."""
    return shape if all(worlds.shapes_differ(shape, world) for world in worlds.WORLDS) else None
