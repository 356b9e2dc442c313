"""The conditions under which a node runs."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis.scopes import Scope

_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


def guards(node: ast.AST, scope: Scope) -> Iterator[tuple[ast.expr, bool]]:
    """Each test in the scope that stands before `node`, with the outcome that leads to it."""
    for parent in scope.ancestors(node):
        if isinstance(parent, ast.IfExp) and node is not parent.test:
            yield parent.test, node is parent.body
        elif isinstance(parent, ast.If) and node is not parent.test:
            yield parent.test, node in parent.body
        if isinstance(node, ast.stmt):
            yield from _early_exits(node, parent)
        node = parent


def _early_exits(node: ast.stmt, parent: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    for field in ("body", "orelse", "finalbody"):
        block = getattr(parent, field, ())
        if node in block:
            for earlier in block[: block.index(node)]:
                if type(earlier) is ast.If and isinstance(earlier.body[-1], _EXITS):
                    yield earlier.test, False
            return
