"""Finds the operations of a module that the tables know."""

import ast

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.matching import Operation, method_names
from codedag_lint.analysis.arrays.reach import MEDIA_SOURCES, library_name, may_hold_media
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope

_LIBRARIES = (*MEDIA_SOURCES, "numpy.", "scipy.", f"{names.OPS}.")


def _candidates(scope: Scope) -> list[ast.expr | ast.stmt]:
    calls = scope.nodes(ast.Call)
    found: list[ast.expr | ast.stmt] = [
        call for call in calls if library_name(call, scope).startswith(_LIBRARIES)
    ]
    others: list[ast.expr | ast.stmt] = [*scope.nodes(ast.BinOp), *scope.nodes(ast.UnaryOp)]
    others += [node for node in scope.nodes(ast.AugAssign) if isinstance(node.target, ast.Name)]
    methods = [call for call, symbol in names.called_symbols(scope).items() if symbol is None]
    if (others or methods) and may_hold_media(scope):
        found += others + [call for call in methods if trees.last_name(call.func) in method_names()]
    return found


@per_scope
def survey(module_scope: Scope) -> list[Operation]:
    """In the order of the source, and within an expression from the inside out."""
    nodes = [(node, scope) for scope in module_scope.module.scopes for node in _candidates(scope)]
    nodes.sort(key=lambda pair: (trees.end(pair[0]), -pair[0].lineno, -pair[0].col_offset))
    return [found for node, scope in nodes if (found := operation_at(node, scope))]
