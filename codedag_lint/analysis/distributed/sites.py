"""The places in a function that can make other code run."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.members import declared_fields
from codedag_lint.analysis.scopes import Scope


def references(scope: Scope) -> Iterator[tuple[ast.expr, names.Symbols]]:
    """The whole dotted names that a scope reads without calling or comparing them."""
    attributes = scope.nodes(ast.Attribute)
    left_out = {node.value for node in attributes}
    left_out.update(call.func for call in scope.nodes(ast.Call))
    for comparison in scope.nodes(ast.Compare):
        left_out.update((comparison.left, *comparison.comparators))
    candidates: list[ast.Name | ast.Attribute] = [*scope.nodes(ast.Name), *attributes]
    for node in candidates:
        if isinstance(node.ctx, ast.Load) and node not in left_out:
            yield node, tuple(map(unwrapped, names.meanings(node, scope)))


def unwrapped(symbol: names.Symbol) -> names.Symbol:
    while isinstance(symbol, names.Partial):
        symbol = symbol.target
    return symbol


def is_handed_over(node: ast.AST, scope: Scope) -> bool:
    """Whether a function is an argument of a call, which is then likely to run it."""
    parent = scope.parents[node]
    if isinstance(parent, ast.keyword):
        parent = scope.parents[parent]
    if not isinstance(parent, ast.Call):
        return False
    if names.dotted(parent.func, scope) == "functools.partial":
        return is_handed_over(parent, scope)
    if trees.last_name(parent.func) in _NOT_CALLING:
        return False
    return not _is_record(names.resolve(parent.func, scope), scope)


def _is_record(cls: names.Symbol | None, scope: Scope) -> bool:
    """A dataclass or the like, which only stores what it is given."""
    if not isinstance(cls, Scope) or not cls.is_class or not declared_fields(cls):
        return False
    return not any(names.member(cls, e, scope.module) for e in ("__init__", "__post_init__"))


_NOT_CALLING = frozenset({
    "callable", "dict", "getattr", "hasattr", "isinstance", "print", "setattr", "signature",
    "wraps",
})  # fmt: skip


def in_line(function: Scope) -> list[Scope]:
    """A function, with the comprehensions in it and the lambdas that it hands to a call."""
    scopes = [function]
    for scope in scopes:
        scopes += [
            child
            for node, child in scope.children.items()
            if child.is_comprehension
            or (isinstance(node, ast.Lambda) and is_handed_over(node, scope))
        ]
    return scopes


def autograd_forward(call: ast.Call, scope: Scope) -> tuple[Scope, ...]:
    """The `forward` that `Function.apply` runs."""
    if not isinstance(call.func, ast.Attribute) or call.func.attr != "apply":
        return ()
    owners = names.meanings(call.func.value, scope)
    found = [each for owner in owners for each in names.member(owner, "forward", scope.module)]
    return tuple(each for each in found if isinstance(each, Scope) and each.is_function)
