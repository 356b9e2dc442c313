"""The calls of `ops.tail` that a file already has."""

import ast
from collections.abc import Iterable

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Keys

TAIL = f"{names.OPS}.tail"
#: The paths of a value that is itself the image.
WHOLE: frozenset[Keys] = frozenset({()})


def mark(node: ast.AST | None, name: str, scope: Scope) -> ast.Call | None:
    """The node, if it is a call of this function of `ops.tail`."""
    if isinstance(node, ast.Call) and trees.last_name(node.func) == name and node.args:
        return node if names.dotted(node.func, scope) == f"{TAIL}.{name}" else None
    return None


def callee(call: ast.Call, scope: Scope) -> ast.expr:
    """What a call calls, with or without `step` around it."""
    step = mark(call.func, "step", scope)
    return step.args[0] if step else call.func


def undeferred(node: ast.expr, scope: Scope) -> ast.expr:
    deferral = mark(node, "defer", scope)
    return deferral.args[0] if deferral else node


def ungiven(argument: ast.expr, scope: Scope) -> ast.expr:
    gift = mark(argument, "give", scope)
    return gift.args[0] if gift else argument


def spared(step: ast.Call) -> frozenset[Keys]:
    """Where the result of a call through `step` may hold deferred images."""
    return paths(step.args[1:]) or WHOLE


def declaration(function: Scope) -> ast.Call | None:
    """The call of `accepts` above a function, or around a lambda."""
    outer = function.parent
    assert outer
    around = [outer.parents[function.node]] if isinstance(function.node, ast.Lambda) else []
    candidates = [*function.decorators, *(getattr(each, "func", None) for each in around)]
    return next(filter(None, (mark(each, "accepts", outer) for each in candidates)), None)


def accepted(function: Scope) -> frozenset[Keys]:
    """Each is a parameter's name, and the keys that lead to the image in its value."""
    found = declaration(function)
    return paths(found.args) if found else frozenset()


def paths(written: Iterable[ast.expr]) -> frozenset[Keys]:
    """A key that is not a constant may be any."""
    return frozenset(
        tuple(key.value if isinstance(key, ast.Constant) else ... for key in keys)
        for keys in (each.elts if isinstance(each, ast.Tuple) else [each] for each in written)
    )


def is_wrapped(loader: ast.Call, scope: Scope) -> bool:
    match loader.func:
        case ast.Attribute(owner, "DataLoader"):
            return names.dotted(owner, scope) == TAIL
    return False
