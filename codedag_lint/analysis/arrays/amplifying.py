"""The uses of a float that can turn a tiny error into a whole one, as Python's syntax has them.

`smoothness` knows the same of libraries' calls.
"""

import ast

from codedag_lint.analysis import names
from codedag_lint.analysis.arrays.dependents import joins
from codedag_lint.analysis.arrays.elements import INTEGER, element
from codedag_lint.analysis.arrays.matching import user_of
from codedag_lint.analysis.arrays.smoothness import is_discrete
from codedag_lint.analysis.onward import moves
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot, key_of
from codedag_lint.analysis.trees import last_name

_FORMATTERS = ("str", "repr", "ascii", "format", "format_map")
#: What they are given is for people to read.
_SHOWING = frozenset({
    "print", "pprint", "debug", "info", "warn", "warning", "error", "critical", "exception",
    "set_description", "set_postfix", "set_postfix_str", "title", "set_title", "suptitle",
})  # fmt: skip


def amplifying_use(spot: Spot) -> ast.expr | ast.stmt | None:
    """The cast, rounding, comparison or choice that the spot is an operand of."""
    node, scope, _ = spot
    if spot.binding or not isinstance(node, ast.expr):
        return None
    user = user_of(node, scope)
    if not _amplifies(user, spot):
        return None
    return user if isinstance(user, ast.expr | ast.Assign | ast.AugAssign) else node


def _amplifies(user: ast.AST | None, spot: Spot) -> bool:
    node, scope, keys = spot
    match user:
        case ast.Compare(_, [ast.In() | ast.NotIn()], [container]) if container is node and keys:
            return not isinstance(keys[0], str)  # That asks only for a dict's keys.
        case ast.Compare(_, operators):
            return not all(isinstance(each, ast.Is | ast.IsNot) for each in operators)
        case ast.BinOp(ast.Constant(str() as text), ast.Mod()):
            return "%d" in text or not _is_only_shown(user, scope)
        case ast.BinOp(_, operator) | ast.AugAssign(_, operator):
            return isinstance(operator, ast.FloorDiv | ast.Mod)
        case ast.FormattedValue():
            return not _is_only_shown(user, scope)
        case ast.Subscript(_, index) | ast.DictComp(index):
            return index is node
        case ast.Dict(labels) | ast.Set(labels):
            return node in labels
        case ast.Call():
            return _is_amplifying_call(user, spot)
        case ast.Assign([ast.Subscript(ast.Name() as array)]):
            return not keys and element(Spot(array, scope)) == INTEGER
    return not keys and _is_tested(node, user)


def _is_tested(node: ast.AST, parent: ast.AST | None) -> bool:
    """Whether it is asked for its truth, which compares it with zero."""
    match parent:
        case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test):
            return test is node
        case ast.BoolOp(_, operands):
            return node is not operands[-1]
        case ast.UnaryOp(ast.Not()):
            return True
    return False


def _is_amplifying_call(call: ast.Call, spot: Spot) -> bool:
    node, scope, keys = spot
    library = names.dotted(call.func, scope)
    if library in ("builtins.max", "builtins.min"):
        # A tuple or a `key` lets the float choose something else, as an argmax does.
        has_tuples = len(keys) > (len(call.args) == 1)
        return has_tuples or any(keyword.arg == "key" for keyword in call.keywords)
    if library == "builtins.sorted":
        return True
    if last_name(call.func) in _FORMATTERS:
        return not _is_only_shown(call, scope)
    if keys and not joins(call, scope):
        return False
    if last_name(call.func) == "where" and len(call.args) == 3:
        return call.args[0] is node
    return is_discrete(call, scope)


def _is_only_shown(text: ast.expr, scope: Scope) -> bool:
    """Whether a text with a float's digits is printed, and is not a name, a key or a result."""
    pending = [Spot(text, scope)]
    for spot in pending:
        later = moves(spot) if spot.binding else _texts_made_of(spot)
        if later is None:
            return False
        pending += [each for each in later if each not in pending]
    return True


def _texts_made_of(spot: Spot) -> list[Spot] | None:
    node, scope, _ = spot
    user = user_of(node, scope)
    match user:
        case ast.Expr() | ast.Raise() | ast.Assert() if node is not getattr(user, "test", None):
            return []
        case ast.Assign([ast.Name() as target]):
            return [Spot(target, scope)]
        case ast.Call(function) if last_name(function) in _SHOWING:
            return []
        case ast.Call(ast.Attribute(stream, "write")):
            return [] if names.dotted(stream, scope).startswith(("sys.std", "tqdm.")) else None
        case ast.Call(function):
            is_raised = isinstance(scope.parents[user], ast.Raise)
            return [Spot(user, scope)] if is_raised or last_name(function) in _FORMATTERS else None
        case ast.Subscript(value, index) if value is node and key_of(index) is None:
            return [Spot(user, scope)]
        case ast.FormattedValue() | ast.JoinedStr() | ast.BinOp() | ast.AugAssign(ast.Name()):
            return [Spot(user, scope)]
    return None
