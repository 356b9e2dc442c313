"""The two steps by which smooth arithmetic magnifies an error: a difference, then a steep use."""

import ast

from codedag_lint.analysis.arrays.matching import user_of
from codedag_lint.analysis.arrays.sizes import is_number
from codedag_lint.analysis.spots import Spot
from codedag_lint.analysis.trees import last_name

_SUBTRACTING = ("sub", "isub", "subtract", "absdiff")
_DIVIDING = ("div", "divide", "truediv", "itruediv", "true_divide")
_POWERS = ("pow", "power")
_STEEP_AT_ZERO = ("sqrt", "log", "log2", "log10", "reciprocal")
_OPERATORS: dict[type, str] = {ast.Sub: "sub", ast.Div: "div", ast.Pow: "pow"}


def _use(spot: Spot) -> tuple[ast.AST | None, str, list[ast.expr]]:
    """What takes the spot, the name of its function, and its operands."""
    user = None if spot.binding or spot.keys else user_of(spot.node, spot.scope)
    match user:
        case ast.BinOp(left, operator, right) | ast.AugAssign(left, operator, right):
            return user, _OPERATORS.get(type(operator), ""), [left, right]
        case ast.Call(function, arguments):
            receiver = [function.value] if isinstance(function, ast.Attribute) else []
            operands = arguments if len(arguments) > 1 else [*receiver, *arguments]
            return user, last_name(function).removesuffix("_"), operands
    return None, "", []


def subtraction(spot: Spot) -> Spot | None:
    """The difference between the spot and another value, which is not a constant."""
    user, name, operands = _use(spot)
    if user is None or name not in _SUBTRACTING or any(map(is_number, operands[:2])):
        return None
    return Spot(user, spot.scope)


def is_steep(spot: Spot) -> bool:
    """Whether it is divided by, or is given to a root or a logarithm."""
    _, name, operands = _use(spot)
    if name in _DIVIDING:
        return spot.node in operands[1:2]
    if name in _POWERS and operands[1:]:
        exponent = getattr(operands[1], "value", None)
        is_gentle = isinstance(exponent, int | float) and exponent >= 1
        return spot.node is operands[0] and not is_gentle
    return name in _STEEP_AT_ZERO
