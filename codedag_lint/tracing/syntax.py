"""Which pieces of syntax may be operations on arrays, and what their operands are."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from codedag_lint.tracing.events import Span
from codedag_lint.tracing.shapes import (
    ATTRIBUTE,
    AUGMENTED,
    CALL,
    GET,
    OPERATOR,
    SET,
    Literal,
    Operand,
    Shape,
)

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Mod: "mod",
    ast.FloorDiv: "floordiv",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
#: Calls of these names do no work on arrays.
_IDLE = frozenset(
    (
        *("len", "range", "isinstance", "issubclass", "print", "enumerate", "zip", "super", "type"),
        *("int", "float", "str", "bool", "repr", "locals", "globals", "vars", "hasattr", "id"),
        *("dict", "list", "tuple", "set", "iter", "getattr", "setattr", "open", "breakpoint"),
    )
)
_PURE = ("abs", "min", "max", "round", "sum", "divmod", "pow", "ord", "chr")
#: In nodes.
_SMALL = 200
#: A body with one of these cannot stand twice in its function.
_UNREPEATABLE = (
    *(ast.Global, ast.Nonlocal, ast.Yield, ast.YieldFrom, ast.Await, ast.Lambda, ast.ClassDef),
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.comprehension),
)
_VIEWS = ("T", "mT", "real", "imag")
_TARGETS = ("out", "dst")


class Slot(NamedTuple):
    """Where an operand is in the tree: a node's field, or an item of that field."""

    node: ast.AST
    field: str
    position: int | None = None

    def get(self) -> Any:
        value = getattr(self.node, self.field)
        return value if self.position is None else value[self.position]

    def set(self, value: ast.AST) -> None:
        if self.position is None:
            setattr(self.node, self.field, value)
        else:
            getattr(self.node, self.field)[self.position] = value


@contextmanager
def quietly() -> Iterator[None]:
    """Hides the warnings that the original's compilation has shown.

    `catch_warnings` would make Python forget which of the program's it has shown once.
    """
    filters: Any = warnings.filters
    ours = [("ignore", None, each, None, 0) for each in (SyntaxWarning, DeprecationWarning)]
    filters[:0] = ours
    try:
        yield
    finally:
        for each in ours:
            with suppress(ValueError):
                filters.remove(each)


def parse(text: str, filename: str) -> ast.Module:
    with quietly():
        return ast.parse(text, filename)


def label(node: ast.AST | None) -> str:
    """`image` or `self.mean`, or nothing for any longer expression."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute) and (owner := label(node.value)):
        return f"{owner}.{node.attr}"
    return ""


def target_names(target: ast.expr) -> tuple[str, ...]:
    parts = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    return tuple(map(label, parts))


def span_of(node: Any, filename: str, lines: Sequence[str]) -> Span:
    span = Span(filename, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)
    return span.with_source(lines)


def _is_constant(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_constant(node.right) and _is_constant(node.left)
    if isinstance(node, ast.Tuple):
        return all(map(_is_constant, node.elts))
    return (
        _is_constant(node.operand) if isinstance(node, ast.UnaryOp) else type(node) is ast.Constant
    )


def _is_text(node: ast.AST) -> bool:
    is_literal = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_literal or isinstance(node, ast.JoinedStr)


def form_of(node: ast.AST) -> int | None:
    """None if it cannot be an operation on arrays."""
    match node:
        case ast.Call(func=ast.Name(id=name)) if name in _IDLE:
            return None
        case ast.Call(func=ast.Attribute(value=owner)) if _is_text(owner):
            return None
        case ast.Call():
            return CALL
        case ast.BinOp(left=left, right=right) | ast.Compare(left=left, comparators=[right]):
            operator = node.op if isinstance(node, ast.BinOp) else node.ops[0]
            is_idle = _is_text(left) or _is_text(right)
            is_idle = is_idle or (_is_constant(right) and _is_constant(left))
            return OPERATOR if type(operator) in _OPERATORS and not is_idle else None
        case ast.UnaryOp(op=unary) if type(unary) in _OPERATORS and not _is_constant(node):
            return OPERATOR
        case ast.Subscript(value=ast.Attribute(attr="shape") | ast.Constant()):
            return None
        case ast.Subscript(ctx=ast.Load()):
            return GET
        case ast.Attribute(ctx=ast.Load(), attr=name) if name in _VIEWS:
            return ATTRIBUTE
        case ast.AugAssign():
            return AUGMENTED
        case ast.Assign(targets=[ast.Subscript()]):
            return SET
    return None


def is_small_leaf(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Whether it is short and calls nothing of the user's but itself, so nothing can wake it."""
    nodes = (node for statement in function.body for node in ast.walk(statement))
    for count, node in enumerate(nodes):
        if count > _SMALL or isinstance(node, _UNREPEATABLE):
            return False
        if isinstance(node, ast.Call):
            name = label(node.func).removeprefix("self.")
            if name not in (function.name, *_IDLE, *_PURE) and not name.startswith("math."):
                return False
    return True


def _indices(node: ast.Subscript) -> list[Slot]:
    """Those that are values. A slice cannot be handed to a probe."""
    index = node.slice
    slots = [Slot(node, "slice")]
    if isinstance(index, ast.Tuple):
        slots = [Slot(index, "elts", position) for position in range(len(index.elts))]
    return [slot for slot in slots if not isinstance(slot.get(), ast.Slice | ast.Starred)]


def _plain(slots: list[Slot]) -> list[tuple[Slot, Operand]]:
    return [(slot, Operand(label(slot.get()))) for slot in slots]


def _is_literal(node: ast.AST) -> bool:
    if isinstance(node, ast.Tuple):
        return all(map(_is_literal, node.elts))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return isinstance(node.operand, ast.Constant) and type(node.operand.value) in (int, float)
    return isinstance(node, ast.Constant)


def _needs_probe(node: ast.AST, slot: Slot) -> bool:
    is_first_item = isinstance(node, ast.Subscript | ast.Attribute) and slot.field == "value"
    return isinstance(node, ast.stmt) or is_first_item or not _is_literal(slot.get())


def operands_of(node: ast.AST) -> list[tuple[Slot, Operand]]:
    """Those that need a probe, in the order in which Python evaluates them."""
    return [pair for pair in _all_operands(node) if _needs_probe(node, pair[0])]


def _all_operands(node: ast.AST) -> list[tuple[Slot, Operand]]:
    match node:
        case ast.Call():
            found = []
            for position, each in enumerate(node.args):
                is_star = isinstance(each, ast.Starred)
                slot = Slot(each, "value") if is_star else Slot(node, "args", position)
                found.append((slot, Operand(label(slot.get()), "*" * is_star)))
            for keyword in node.keywords:
                operand = Operand(
                    label(keyword.value), keyword.arg or "**", keyword.arg in _TARGETS
                )
                found.append((Slot(keyword, "value"), operand))
            return found
        case ast.BinOp():
            return _plain([Slot(node, "left"), Slot(node, "right")])
        case ast.Compare():
            return _plain([Slot(node, "left"), Slot(node, "comparators", 0)])
        case ast.UnaryOp():
            return _plain([Slot(node, "operand")])
        case ast.Subscript():
            return _plain([Slot(node, "value"), *_indices(node)])
        case ast.Assign(targets=[ast.Subscript() as item]):
            written = Slot(item, "value"), Operand(label(item.value), "", True)
            return [*_plain([Slot(node, "value")]), written, *_plain(_indices(item))]
        case ast.AugAssign():
            return [*_updated(node), *_plain([Slot(node, "value")])]
    return _plain([Slot(node, "value")])


def _updated(node: ast.AugAssign) -> list[tuple[Slot, Operand]]:
    """The keyword says how the first operand leads to what is updated."""
    target = node.target
    if isinstance(target, ast.Name):
        return [(Slot(node, "target"), Operand(target.id, "", True))]
    if isinstance(target, ast.Attribute):
        return [(Slot(target, "value"), Operand(label(target), f".{target.attr}", True))]
    has_key = not isinstance(target.slice, ast.Slice | ast.Tuple)
    owner = Slot(target, "value"), Operand(label(target.value), "[" * has_key, True)
    return [owner, *((slot, Operand(label(slot.get()), "[]")) for slot in _indices(target))]


def shape_of(node: Any, form: int, span: Span, targets: tuple[str, ...]) -> Shape:
    operands = tuple(operand for _, operand in operands_of(node))
    literals = tuple(
        Literal(position, operand.keyword, ast.literal_eval(slot.get()))
        for position, (slot, operand) in enumerate(_all_operands(node))
        if not _needs_probe(node, slot)
    )
    shape = Shape(form, "", span, operands, literals, targets)
    if form == CALL:
        method = node.func if isinstance(node.func, ast.Attribute) else None
        shape.name = label(node.func) or (method.attr if method else "")
        shape.receiver = label(method and method.value)
    elif form == ATTRIBUTE:
        shape.name = node.attr
    elif form == GET:
        shape.name = "operator.getitem"
    elif form == OPERATOR:
        operator = node.ops[0] if isinstance(node, ast.Compare) else node.op
        shape.name = f"operator.{_OPERATORS[type(operator)]}"
    else:
        item = node.targets[0] if form == SET else node.target
        name = "setitem" if form == SET else f"i{_OPERATORS[type(node.op)].rstrip('_')}"
        shape.name, shape.targets = f"operator.{name}", (label(item),)
        if isinstance(item, ast.Subscript):
            shape.targets = (label(item.value),)
            shape.by_index = not any(isinstance(each, ast.Slice) for each in ast.walk(item.slice))
    return shape
