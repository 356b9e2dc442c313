"""Says why a use of an image cannot be left to the batch."""

import ast

from codedag_lint.analysis import names
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.trees import last_name

_SELECTING = ("nonzero", "argwhere", "unique", "masked_select", "flatnonzero", "findContours")
_REDUCING = ("mean", "std", "var", "sum", "min", "max", "amin", "amax", "any", "all", "median")
_STORING = ("append", "add", "put", "extend", "insert", "setdefault", "update")
_WRITING = ("print", "imwrite", "save", "imsave", "save_image", "imshow", "write", "dump", "tofile")
_SHAPE = "gives a result whose shape depends on its values"
STORED = "is stored where other code can reach it, which is a side effect"
TYPE_TEST = "goes to code that depends on its type"


def reason_for(node: ast.AST, scope: Scope, *, is_image: bool) -> str:
    """A clause about the image, which `node` is or holds."""
    parent = scope.parents[node]
    if isinstance(parent, ast.Attribute | ast.keyword):
        outer = scope.parents[parent]
        parent = outer if isinstance(outer, ast.Call) else parent
    match parent:
        case ast.Assign([ast.Attribute() | ast.Subscript(), *_]):
            return STORED
        case ast.Call(function):
            return reason_for_call(function, scope)
        case ast.Subscript(_, _, ast.Store()) if is_image:
            return "is changed in part, which only its own values can show"
        case ast.Subscript(_, index) if is_image:
            is_masked = any(isinstance(each, ast.Compare) for each in ast.walk(index))
            return _SHAPE if is_masked else "is cropped or indexed"
        case ast.Compare() | ast.If() | ast.Assert():
            is_mask = isinstance(scope.parents.get(parent), ast.Subscript)
            return _SHAPE if is_mask else "is tested for its values"
        case ast.BinOp() if is_image:
            return "is in a calculation that is not known to treat each value by itself"
    return "is used in a way that cannot be proved to be a step of a tail"


def label(function: ast.expr, scope: Scope) -> str:
    """What is called, in backticks."""
    if isinstance(function, ast.Attribute) and last_name(function.value) == "self":
        return f"`self.{function.attr}`"
    library = names.dotted(function, scope).removeprefix("builtins.").removeprefix(f"{names.OPS}.")
    return f"`{library or last_name(function)}`" if last_name(function) else "a function"


def reason_for_call(function: ast.expr, scope: Scope) -> str:
    short, callee = last_name(function), label(function, scope)
    if short in ("isinstance", "is_tensor", "type"):
        return TYPE_TEST
    if short in _SELECTING:
        return f"goes to {callee}, and so {_SHAPE}"
    if short in _REDUCING:
        return f"goes to {callee}, which needs all of its values"
    if short in _WRITING:
        return f"goes to {callee}, which has a side effect"
    if short in _STORING and not names.dotted(function, scope):
        return STORED
    return f"goes to {callee}, which is not known to treat each value by itself"
