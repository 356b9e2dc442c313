"""What a program visibly does to keep its ranks alike."""

import ast

from codedag_lint.analysis import trees
from codedag_lint.analysis.arguments import is_decorated
from codedag_lint.analysis.distributed.statements import path_of
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope


@per_scope
def takes_remainder(scope: Scope) -> bool:
    """`len(data) % n`: the function checks, pads or trims what it shares out."""
    remainders = [node.left for node in scope.nodes(ast.BinOp) if isinstance(node.op, ast.Mod)]
    return any(isinstance(e, ast.Call) and trees.last_name(e.func) == "len" for e in remainders)


def evens_out(container: ast.expr, scope: Scope) -> bool:
    """Whether a list is changed here by as much as its length calls for."""
    path = path_of(container) if container in scope.parents else ""
    for call in scope.nodes(ast.Call) if path else ():
        if trees.last_name(call.func) == "len" and call.args and path_of(call.args[0]) == path:
            parent = scope.parents[call]
            if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Sub | ast.FloorDiv):
                return True
            is_test = isinstance(parent, ast.Compare)
            if is_test and scope.parents[parent] in scope.ancestors(container):
                return True
    return False


def keeps_results(scope: Scope) -> bool:
    """Whether a function looks for its result in a cache, before it makes one."""
    if scope.parent is None:
        return False
    asked = {
        trees.last_name(node.comparators[0])
        for node in scope.nodes(ast.Compare)
        if isinstance(node.ops[0], ast.In | ast.NotIn)
    }
    stores = (node for node in scope.nodes(ast.Subscript) if isinstance(node.ctx, ast.Store))
    filled = {trees.last_name(node.value) for node in stores}
    return bool(asked & filled - {""}) or is_decorated(scope, "cache", "lru_cache")


@per_scope
def _seeds_by_rank(module_scope: Scope) -> bool:
    source = module_scope.module.source
    seeds = [
        source.segment(call).lower()
        for scope in module_scope.module.scopes
        for call in scope.nodes(ast.Call)
        if "seed" in trees.last_name(call.func) and call.args
    ]
    return bool(seeds) and all("rank" in each for each in seeds)


def may_be_seeded_alike(scope: Scope) -> bool:
    """A library's generators may have been seeded by its user. A script's seeds are in sight."""
    text = scope.module.source.text
    if scope.host.parent is not None and "__main__" not in text:
        return True
    return "seed" in text and not _seeds_by_rank(scope.module.scope)
