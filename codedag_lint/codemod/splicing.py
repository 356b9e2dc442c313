"""Turns the rewrites of operations, which may be nested, into edits of the file."""

import ast
import re
from collections.abc import Mapping
from typing import NamedTuple

from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.source import SourceFile, spliced
from codedag_lint.catalog.finding import Edit
from codedag_lint.codemod.alignment import new_indents
from codedag_lint.codemod.expressions import CannotRewrite, Recipe, rewritten
from codedag_lint.codemod.unnesting import Lift

_PLACEHOLDER = re.compile(r"__operand_(\d+)__")
_LINE_BREAK = re.compile(r"[ \t]*\\?[\r\n]\s*")


class _Piece(NamedTuple):
    start: int
    end: int
    text: str


def edits(
    source: SourceFile, recipes: Mapping[Operation, Recipe], lifts: Mapping[Operation, Lift]
) -> list[Edit]:
    """An edit for each outermost operation, and for what is lifted out. Raises CannotRewrite."""
    lines: dict[int, str] = {}
    spans = {operation: _span(source, operation.node) for operation in recipes}
    done: list[tuple[_Piece, Operation]] = []
    for operation in sorted(recipes, key=lambda each: (spans[each][1], -spans[each][0])):
        start, end = spans[operation]
        inner: list[tuple[_Piece, Operation]] = []
        while done and done[-1][0].start >= start:
            inner.insert(0, done.pop())
        is_flat = operation in lifts or any(each in lifts for _, each in inner)
        text = _text(source, operation, recipes[operation], inner, is_flat)
        if lift := lifts.get(operation):
            at = source.place(lift.statement).start
            indent, offset = source.line(at.row)[: at.column - 1], source.offset(at)
            lines[offset] = f"{lines.get(offset, '')}{lift.name} = {text}{source.newline}{indent}"
            text = lift.name
        done.append((_Piece(start, end, text), operation))
    pieces = [_fitted(source, *each, 0, len(source.text)) for each in done]
    pieces = [_Piece(start, end, lines.pop(start, "") + text) for start, end, text in pieces]
    pieces += [_Piece(offset, offset, text) for offset, text in lines.items()]
    return [Edit(source.position_at(a), source.position_at(b), text) for a, b, text in pieces]


def _span(source: SourceFile, node: ast.expr | ast.stmt) -> tuple[int, int]:
    _, start, end = source.place(node)
    return source.offset(start), source.offset(end)


def _operands(operation: Operation) -> list[ast.expr]:
    node = operation.node
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if not isinstance(node, ast.Call):
        return [node.value if isinstance(node, ast.AugAssign) else node.operand]
    given = [each.value if isinstance(each, ast.Starred) else each for each in node.args]
    given += [keyword.value for keyword in node.keywords]
    given += [operation.receiver] if operation.receiver else []
    return sorted(given, key=lambda each: (each.lineno, each.col_offset))


def _text(
    source: SourceFile,
    operation: Operation,
    recipe: Recipe,
    inner: list[tuple[_Piece, Operation]],
    is_flat: bool,
) -> str:
    start, end = _span(source, operation.node)
    if _PLACEHOLDER.search(source.text, start, end):
        raise CannotRewrite("it uses a name that the rewrite needs for itself")
    is_call = isinstance(operation.node, ast.Call)
    holes, texts = [], []
    for index, operand in enumerate(_operands(operation)):
        first, last = _span(source, operand)
        # A generator that is the only argument shares the call's parentheses.
        shares = isinstance(operand, ast.GeneratorExp) and last == end and is_call
        first, last = first + shares, last - shares
        within = [_fitted(source, *e, first, last) for e in inner if first <= e[0].start < last]
        text = spliced(source.text[first:last], [(a - first, b - first, t) for a, b, t in within])
        holes.append((first - start, last - start, f"__operand_{index}__"))
        alone = shares and not recipe.flags and not recipe.method
        texts.append(f"({text})" if not alone and needs_parentheses(operand, text) else text)
    if recipe.function and isinstance(operation.node, ast.Call):
        indents = new_indents(source, operation.node, recipe.function)
        holes += [(first - start, last - start, text) for first, last, text in indents]
    skeleton = spliced(source.text[start:end], sorted(holes))
    if is_flat:  # Its line breaks were for operands that are no longer there.
        skeleton = _LINE_BREAK.sub(" ", skeleton).replace("( ", "(").replace(" )", ")")
        skeleton = skeleton.replace(",)", ")")
    return _PLACEHOLDER.sub(lambda hole: texts[int(hole[1])], rewritten(skeleton, recipe))


def needs_parentheses(operand: ast.expr, text: str) -> bool:
    """Whether the text would be anything but one argument among others."""
    if not isinstance(operand, ast.Tuple | ast.GeneratorExp):
        return isinstance(operand, ast.Yield | ast.YieldFrom | ast.NamedExpr)
    try:
        call = ast.parse(f"f({text}, 0)", mode="eval").body
    except SyntaxError:
        return True
    return not isinstance(call, ast.Call) or len(call.args) != 2


def _fitted(source: SourceFile, piece: _Piece, operation: Operation, low: int, high: int) -> _Piece:
    """A call needs no parentheses around it, and must not run into a keyword before it."""
    start, end, text = piece
    parent = operation.scope.parents[operation.node]
    is_operand = isinstance(parent, ast.Attribute | ast.BinOp | ast.UnaryOp) or (
        isinstance(parent, ast.Subscript) and parent.value is operation.node
    )
    is_whole = isinstance(parent, ast.Assign | ast.AnnAssign | ast.Return) and "\n" not in text
    enclosed = low < start and end < high and source.text[start - 1] + source.text[end] == "()"
    if (is_operand or is_whole) and enclosed and not isinstance(operation.node, ast.Call):
        start, end = start - 1, end + 1
    glued = start > low and source.text[start - 1].isalnum()
    return _Piece(start, end, f" {text}" if glued else text)
