"""Output lists whose slots are all one tensor."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import trees
from codedag_lint.analysis.distributed.operands import Operation, operations
from codedag_lint.analysis.distributed.statements import loops_around, method_call, path_of
from codedag_lint.analysis.distributed.trails import history
from codedag_lint.analysis.flow import definitions, reads
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot


class Aliased(NamedTuple):
    operation: Operation
    #: The product, comprehension, display or `append` that repeats the tensor.
    node: ast.expr
    scope: Scope
    element: ast.expr
    #: The other factor of a product.
    factor: ast.expr | None = None


def aliased_lists(module: Module) -> Iterator[Aliased]:
    reported: set[ast.expr] = set()
    for operation in operations(module.scope):
        if operation.name not in ("all_gather", "all_to_all", "gather") or not operation.output:
            continue
        passed, first = history(operation.output, operation.scope)
        if any(_is_refilled(spot, operation) for spot in passed):
            continue
        found = [_repetition(operation, spot) for spot in first if not spot.keys]
        found += [each for spot in passed for each in _appended(operation, spot)]
        for aliased in found:
            if aliased and aliased.node not in reported:
                reported.add(aliased.node)
                yield aliased


def _repetition(operation: Operation, spot: Spot) -> Aliased | None:
    node, scope, _ = spot
    match node:
        case ast.BinOp(ast.List([element]), ast.Mult(), count) | (
            ast.BinOp(count, ast.Mult(), ast.List([element]))
        ):
            single = isinstance(count, ast.Constant) and count.value == 1
            if not single and not isinstance(element, ast.Constant | ast.Starred):
                return Aliased(operation, node, scope, element, count)
        case ast.ListComp(element, [ast.comprehension(ifs=[])]) if path_of(element):
            own = scope.children[node].bindings
            if not any(isinstance(e, ast.Name) and e.id in own for e in ast.walk(element)):
                return Aliased(operation, node, scope, element)
        case ast.List([first, _, *_] as elements) if path_of(first):
            if len(set(map(path_of, elements))) == 1:
                return Aliased(operation, node, scope, first)
    return None


def _appended(operation: Operation, spot: Spot) -> Iterator[Aliased]:
    """A loop that does nothing but append a tensor made outside it."""
    for name, scope in reads(spot.binding) if spot.binding and not spot.keys else ():
        match method_call(name, scope):
            case "append", ast.Call(_, [ast.Name() as element]) as call:
                for loop in loops_around(call, scope)[:1]:
                    inside = set(ast.walk(loop))
                    made = definitions(element, scope)
                    if loop.body == [scope.parents[call]] and not any(
                        e.node in inside for e in made
                    ):
                        yield Aliased(operation, call, scope, element)


def _is_refilled(spot: Spot, operation: Operation) -> bool:
    """Whether a loop gives the slots tensors of their own before the operation."""
    node, scope, _ = spot
    path = path_of(node)
    holder = scope.parent if "." in path and scope.parent and scope.parent.is_class else scope
    return bool(path) and any(
        isinstance(item.ctx, ast.Store)
        and path_of(item.value) == path
        and loops_around(item, where)
        and (where is not operation.scope or trees.start(item) < trees.start(operation.call))
        for where in holder.walk()
        for item in where.nodes(ast.Subscript)
    )
