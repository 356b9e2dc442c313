"""Finds the operations of a module that the tables know."""

import ast

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.matching import MEDIA_LIBRARIES, Operation, method_names
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope

_ARRAY_LIBRARIES = (
    *MEDIA_LIBRARIES, "numpy.", "scipy.", "soundfile.", "skimage.", "imageio.", "tifffile.",
    "matplotlib.pyplot.imread", f"{names.OPS}.",
)  # fmt: skip
_TELLING_WORDS = (".astype(", ".convert(", ".resize(", ".rotate(", "PIL")


def _library_name(call: ast.Call, scope: Scope) -> str:
    symbol = names.resolve(call.func, scope)
    while isinstance(symbol, names.Partial):
        symbol = symbol.target
    return symbol.name if isinstance(symbol, names.External) else ""


@per_scope
def _calls_array_library(scope: Scope) -> bool:
    calls = scope.nodes(ast.Call)
    return any(_library_name(call, scope).startswith(_ARRAY_LIBRARIES) for call in calls)


def _may_hold_arrays(scope: Scope) -> bool:
    """For a module that calls no array library itself: whether a function that it calls does."""
    callees = [names.resolve(call.func, scope) for call in scope.nodes(ast.Call)]
    return any(isinstance(each, Scope) and _calls_array_library(each) for each in callees)


@per_scope
def survey(module_scope: Scope) -> list[Operation]:
    """In the order of the source, and within an expression from the inside out."""
    module = module_scope.module
    everywhere = any(word in module.source.text for word in _TELLING_WORDS) or any(
        map(_calls_array_library, module.scopes)
    )
    nodes: list[tuple[ast.expr | ast.stmt, Scope]] = []
    for scope in module.scopes:
        if not everywhere and not _may_hold_arrays(scope):
            continue
        nodes += [
            (call, scope)
            for call in scope.nodes(ast.Call)
            if trees.last_name(call.func) in method_names()
            or _library_name(call, scope).startswith(_ARRAY_LIBRARIES)
        ]
        nodes += [(node, scope) for node in (*scope.nodes(ast.BinOp), *scope.nodes(ast.UnaryOp))]
        in_place = scope.nodes(ast.AugAssign)
        nodes += [(node, scope) for node in in_place if isinstance(node.target, ast.Name)]
    nodes.sort(key=lambda pair: (trees.end(pair[0]), -pair[0].lineno, -pair[0].col_offset))
    return [found for node, scope in nodes if (found := operation_at(node, scope))]
