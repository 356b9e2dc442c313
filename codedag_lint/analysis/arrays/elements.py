"""Whether an array's elements are `integer` or `float`. Empty where that is not certain."""

import ast

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import passed
from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.arrays.sizes import is_number
from codedag_lint.analysis.calls import near_call_sites
from codedag_lint.analysis.memo import remembered
from codedag_lint.analysis.origins import origins
from codedag_lint.analysis.scopes import How, Scope
from codedag_lint.analysis.spots import Spot, key_of

INTEGER, FLOAT = "integer", "float"
_INTEGER_TYPES = ("int", "uint", "bool", "long", "short", "byte", "ubyte", "char")
_FLOAT_TYPES = ("float", "bfloat", "double", "single", "half", "complex")
_EIGHT_BIT_FLAGS = ("cv2.IMREAD_COLOR", "cv2.IMREAD_GRAYSCALE", "cv2.IMREAD_COLOR_RGB", 0, 1)
_CREATORS = ("numpy.zeros", "numpy.ones", "numpy.empty", "numpy.eye", "numpy.linspace")


def element(spot: Spot) -> str:
    return _element(spot, spot.scope)


def input_element(operation: Operation) -> str:
    spots = [Spot(node, operation.scope, (None,) * listed) for node, listed in operation.inputs]
    if operation.spec.dtype != "promoted":
        return _agreed(spots[:1])
    # One float array among the operands makes a kernel work in floats, and a number does not.
    arrays = [spot for spot in spots if not is_number(spot.node)]
    return FLOAT if _agreed(arrays[:1]) == FLOAT else _agreed(arrays)


def of_dtype(node: ast.expr, scope: Scope) -> str:
    """What a `dtype` argument asks for."""
    literal = key_of(node)
    name = literal if isinstance(literal, str) else names.dotted(node, scope).rpartition(".")[2]
    code = name.lstrip("<>=|").lower()
    if code.startswith(_INTEGER_TYPES) or code[:2] in ("u1", "u2", "i1", "i2", "i4", "i8"):
        return INTEGER
    return FLOAT if code.startswith(_FLOAT_TYPES) or code in ("f2", "f4", "f8") else ""


def _agreed(spots: list[Spot]) -> str:
    found = set(map(element, spots))
    return found.pop() if len(found) == 1 else ""


@remembered("")
def _element(spot: Spot, scope: Scope) -> str:
    node = spot.node
    if isinstance(node, ast.Constant):
        return {int: INTEGER, float: FLOAT}.get(type(node.value), "")
    if operation := operation_at(node, scope):
        return _result(operation) if operation.gives_array_at(spot.keys) else ""
    if (binding := spot.binding) and binding.how is How.PARAMETER:
        # A caller that is out of sight may pass floats, so callers never prove integers.
        given = [(passed(call, scope).get(binding.name), at) for call, at in near_call_sites(scope)]
        spots = [Spot(argument, at, spot.keys) for argument, at in given if argument]
        return FLOAT if _agreed(spots) == FLOAT else ""
    return _agreed(origins(spot).spots)


def _result(operation: Operation) -> str:
    scope, arguments = operation.scope, operation.arguments
    if operation.spec.source.startswith("numpy.") and operation.may_write:
        return ""
    match operation.spec.dtype:
        case _ if operation.spec.source.startswith("numpy.") and "dtype" in arguments:
            return of_dtype(arguments["dtype"], scope)
        case "argument" if operation.spec.source in _CREATORS:
            return FLOAT
        case "integer" | "float" as fixed:
            return fixed
        case "decoded":
            flags = arguments.get("flags")
            plain = not flags or (names.dotted(flags, scope) or key_of(flags)) in _EIGHT_BIT_FLAGS
            return INTEGER if plain else ""
        case "argument" if "dtype" in arguments:
            return of_dtype(arguments["dtype"], scope)
        case "same" | "argument":
            return input_element(operation)
        case "promoted":
            lists = {node for node, listed in operation.inputs if listed}
            operands = [node for name, node in arguments.items() if name != "condition"]
            found = {element(Spot(node, scope, (None,) * (node in lists))) for node in operands}
            return FLOAT if FLOAT in found else INTEGER if found == {INTEGER} else ""
    return ""
