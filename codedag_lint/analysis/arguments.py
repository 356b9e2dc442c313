"""Matches the arguments of a call to parameters."""

import ast
from collections.abc import Sequence

from codedag_lint.analysis import trees
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope


def has_unpacking(call: ast.Call) -> bool:
    """Whether `*args` or `**kwargs` may supply arguments that are not written out."""
    return any(isinstance(arg, ast.Starred) for arg in call.args) or any(
        keyword.arg is None for keyword in call.keywords
    )


def by_name(call: ast.Call, names: Sequence[str]) -> dict[str, ast.expr]:
    """The arguments that are written out, given the names of the positional parameters."""
    found = {}
    for name, arg in zip(names, call.args, strict=False):
        if isinstance(arg, ast.Starred):
            break
        found[name] = arg
    found.update((keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg)
    return found


@per_scope
def positional_names(function: Scope) -> list[str]:
    assert isinstance(function.node, trees.Function)
    return [arg.arg for arg in (*function.node.args.posonlyargs, *function.node.args.args)]


def default_of(function: Scope, name: str) -> ast.expr | None:
    return _defaults(function).get(name)


@per_scope
def _defaults(function: Scope) -> dict[str, ast.expr | None]:
    assert isinstance(function.node, trees.Function)
    args = function.node.args
    defaults: dict[str, ast.expr | None] = dict(
        zip(reversed(positional_names(function)), reversed(args.defaults), strict=False)
    )
    defaults.update(zip((arg.arg for arg in args.kwonlyargs), args.kw_defaults, strict=True))
    return defaults


def is_decorated(function: Scope, *names: str) -> bool:
    return bool(function.decorators) and not _decorator_names(function).isdisjoint(names)


@per_scope
def _decorator_names(function: Scope) -> frozenset[str]:
    return frozenset(map(trees.last_name, function.decorators))


def is_method(function: Scope) -> bool:
    """Whether the first parameter is the instance or the class."""
    in_class = function.parent is not None and function.parent.is_class
    return function.is_function and in_class and not is_decorated(function, "staticmethod")


def passed(call: ast.Call, function: Scope) -> dict[str, ast.expr]:
    """What a call of a project function gives to each parameter, a method's first one aside."""
    names = positional_names(function)
    is_bound = is_method(function) and not _is_through_class(call, function)
    return by_name(call, names[is_bound:])


def _is_through_class(call: ast.Call, method: Scope) -> bool:
    """`Base.step(self, x)`, and not `callback.step(self, x)`, which gives `self` to another."""
    if not (isinstance(call.func, ast.Attribute) and call.args and method.parent):
        return False
    if positional_names(method)[:1] != ["self"]:
        return False
    owner = call.func.value
    if isinstance(owner, ast.Call):
        return trees.last_name(owner.func) == "type"
    name = trees.last_name(owner)
    is_capitalised = name.lstrip("_")[:1].isupper() and not name.isupper()
    if trees.last_name(call.args[0]) == "self":
        return is_capitalised or name in ("__class__", method.parent.name)
    return is_capitalised and name == method.parent.name
