"""Expressions that are visibly too small to be bulk data."""

import ast
import math

from codedag_lint.analysis import names
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import is_slicing, key_of

_SMALLEST_BULK = 1024
_SHAPE_FIRST = ("numpy.zeros", "numpy.ones", "numpy.empty", "numpy.full", "numpy.random.random")
_SIZE_AT = {
    "numpy.eye": 0, "numpy.random.choice": 1, "numpy.random.normal": 2, "numpy.random.randint": 2,
    "numpy.random.uniform": 2,
}  # fmt: skip


def is_number(node: ast.AST) -> bool:
    if isinstance(node, ast.UnaryOp):
        node = node.operand
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


def is_few_pixels(index: ast.expr) -> bool:
    """`image[y, x]` and `image[y, x, :]`, but not `image[:, :, 0]` or `image[..., 0]`."""
    if not isinstance(index, ast.Tuple):
        return False
    if any(isinstance(each, ast.Constant) and each.value is ... for each in index.elts):
        return False
    ends = [key_of(each.upper) if isinstance(each, ast.Slice) else None for each in index.elts[:2]]
    if len(ends) == 2 and all(isinstance(end, int) and end < 16 for end in ends):
        return True
    whole = sum(isinstance(each, ast.Slice) for each in index.elts)
    return whole < 2 and not all(map(is_slicing, index.elts))


def is_tiny(node: ast.AST, scope: Scope) -> bool:
    """An array that is written out, or made with a small constant shape."""
    name = names.dotted(node.func, scope) if isinstance(node, ast.Call) else ""
    if not isinstance(node, ast.Call) or not name.startswith("numpy."):
        return False
    if name in ("numpy.array", "numpy.asarray", "numpy.float32", "numpy.uint8") and node.args:
        return _is_literal(node.args[0])
    shape = [keyword.value for keyword in node.keywords if keyword.arg in ("size", "shape")]
    if name in ("numpy.random.rand", "numpy.random.randn"):
        shape = node.args
    elif name in _SHAPE_FIRST:
        shape += node.args[:1]
    elif name in _SIZE_AT:
        shape += node.args[_SIZE_AT[name] :][:1]
    if name.startswith("numpy.random.") and not (shape or node.args[_SIZE_AT.get(name, 0) :]):
        return True
    sides = [key_of(side) for each in shape for side in getattr(each, "elts", [each])]
    known = [side for side in sides if isinstance(side, int)]
    return bool(sides) and known == sides and math.prod(known) < _SMALLEST_BULK


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.List | ast.Tuple):
        return all(map(_is_literal, node.elts))
    return is_number(node)
