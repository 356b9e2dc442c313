"""Gathers that cut a tensor off from its gradient on the way to a loss."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis.distributed import gradients
from codedag_lint.analysis.distributed.operands import Operation, operations
from codedag_lint.analysis.distributed.statements import following, method_call, path_of
from codedag_lint.analysis.flow import definitions, reads
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.spots import Spot

_GATHERS = ("all_gather", "all_gather_into_tensor", "all_gather_single", "_all_gather_base")


class Severed(NamedTuple):
    operation: Operation
    #: Where the input gets its gradient.
    source: Spot
    backward: Spot


def severed_gathers(module: Module) -> Iterator[Severed]:
    for operation in operations(module.scope):
        name, call, scope, arguments, output = operation
        tensor = arguments.get("tensor") or arguments.get("input_tensor")
        if name not in _GATHERS or tensor is None or not isinstance(output, ast.Name):
            continue
        if gradients.is_grad_off(call, scope) or gradients.in_autograd_function(scope):
            continue
        if "inference" in f"{scope.module.path.stem} {scope.host.qualified_name}".lower():
            continue  # It may override a method that training calls, and yet never train.
        later = {node for statement in following(call, scope) for node in ast.walk(statement)}
        keys = (None,) if name == "all_gather" else ()
        held = [read for binding in definitions(output, scope) for read in reads(binding)]
        starts = [Spot(node, where, keys) for node, where in held if node in later]
        found = gradients.downstream(starts)
        if any(
            _is_patched(step.spot) for step in found.steps if step.spot.keys or step.spot in starts
        ):
            continue
        if any(_is_put_back(node, tensor) for node in later):
            continue
        for step in gradients.backward_passes(found):
            if source := gradients.needs_grad(tensor, scope, step.left):
                yield Severed(operation, source, step.spot)
                break


def _is_patched(spot: Spot) -> bool:
    """Whether a slot of the gathered list is replaced or left out."""
    node, scope, keys = spot
    match scope.parents.get(node):
        case ast.Subscript(value, index, context) if value is node:
            return not isinstance(context, ast.Load) or (
                bool(keys) and isinstance(index, ast.Slice)
            )
        case ast.ListComp(element, [first]) if first.iter is node:
            return isinstance(element, ast.IfExp) or bool(first.ifs)
    return method_call(node, scope)[0] in ("pop", "insert")


def _is_put_back(node: ast.AST, tensor: ast.expr) -> bool:
    """Whether the local tensor is written into something, or joined to something."""
    match node:
        case ast.Assign([ast.Subscript()], value) | ast.Call(ast.Attribute(_, "copy_"), [value]):
            parts = [value]
        case ast.Call(ast.Attribute(_, "cat" | "stack"), [ast.List(parts) | ast.Tuple(parts), *_]):
            pass
        case _:
            return False
    if isinstance(tensor, ast.Call) and isinstance(tensor.func, ast.Attribute):
        tensor = tensor.func.value
    return bool(path_of(tensor)) and path_of(tensor) in map(path_of, parts)
