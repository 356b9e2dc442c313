"""Training passes that run the model inside a DistributedDataParallel, and not the wrapper."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import by_name
from codedag_lint.analysis.calls import CallSite, call_sites
from codedag_lint.analysis.distributed import gradients
from codedag_lint.analysis.distributed.operands import operations
from codedag_lint.analysis.distributed.statements import (
    hosted,
    is_within,
    loops_around,
    method_call,
    path_of,
    receiving_call,
    words_in,
)
from codedag_lint.analysis.distributed.trails import Step, arguments_for, trail
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.members import attribute_reads, is_own_attribute
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot, spot_of

_SAME_MODEL = ("cuda", "to", "train", "half", "float")
_MODES = ("eval", "train")
_NOT_A_PASS = re.compile(r"param|buffer|state_dict|children|modules|^(eval|cpu|zero_grad)$")


class Bypass(NamedTuple):
    wrapping: ast.Call
    call: ast.Call
    scope: Scope
    backward: Spot


class _Pass(NamedTuple):
    """A forward pass that is trained on."""

    call: ast.Call
    step: Step
    backwards: list[Spot]


def bypasses(module: Module) -> Iterator[Bypass]:
    reported: set[ast.Call] = set()
    for scope in module.scopes:
        for call, name in names.library_calls(scope).items():
            if name.startswith("torch.") and name.endswith(".DistributedDataParallel"):
                for bypass in _bypasses(call, scope):
                    if bypass.call not in reported:
                        reported.add(bypass.call)
                        yield bypass


def _bypasses(wrapping: ast.Call, scope: Scope) -> Iterator[Bypass]:
    wrapper = trail([Spot(wrapping, scope)], _wrapper)
    unwrapped = [each for step in wrapper.uses if (each := _unwrapping(step.spot))]
    inner = trail(unwrapped, _same_model).uses
    if model := by_name(wrapping, ["module"]).get("module"):
        inner += _original_uses(model, (wrapping, scope), climbs=2)
    suspects = _passes(inner, methods=True)
    if not suspects or not wrapper.complete:
        return
    proper = _passes(wrapper.uses, methods=False)
    for suspect in suspects:
        where = suspect.step.spot.scope
        if not _is_deliberate(suspect, proper, scope.module):
            yield Bypass(wrapping, suspect.call, where, suspect.backwards[0])


def _same_model(spot: Spot) -> list[Spot] | None:
    node, scope, _ = spot
    method, call = method_call(node, scope)
    if call and method in _SAME_MODEL:
        return [Spot(call, scope)]
    taker = receiving_call(node, scope)
    if taker and names.dotted(taker.func, scope) == "torch.compile":
        return [Spot(taker, scope)]
    return None


def _wrapper(spot: Spot) -> list[Spot] | None:
    """In `model.module if wrapped else model`, the last `model` is never a wrapper."""
    node, scope, _ = spot
    match scope.parents.get(node):
        case ast.IfExp(test, ast.Attribute(_, "module"), other) if other is node:
            if not re.search("eval|train|test|valid", words_in(test)):
                return []
    if isinstance(node, ast.Name) and isinstance(scope.parents.get(node), ast.Return):
        unwraps = any(trees.last_name(each) == "module" for each in scope.results)
        tests = words_in(*(each.test for each in scope.nodes(ast.If)))
        if unwraps and re.search("isinstance|hasattr", tests):
            return []
    return _same_model(spot)


def _unwrapping(spot: Spot) -> Spot | None:
    node, scope, keys = spot
    match scope.parents.get(node):
        case ast.Attribute(_, "module", ast.Load()) as inner if not keys:
            return Spot(inner, scope)
        case ast.Call(ast.Name("getattr"), [first, ast.Constant("module"), *_]) as call:
            return Spot(call, scope) if first is node else None
    return None


def _original_uses(model: ast.expr, site: CallSite, climbs: int) -> list[Step]:
    """The uses of the object that was wrapped which come after the wrapping."""
    scope = site[1]
    while isinstance(model, ast.Call) and trees.last_name(model.func) in _SAME_MODEL:
        model = model.func.value if isinstance(model.func, ast.Attribute) else model.func
    starts: list[Spot] = []
    if isinstance(model, ast.Name):
        starts = [spot_of(binding) for binding in definitions(model, scope)]
    elif isinstance(model, ast.Attribute) and is_own_attribute(model, scope) and scope.parent:
        starts = [Spot(*read) for read in attribute_reads(scope.parent).get(model.attr, ())]
    found = [step for step in trail(starts, _same_model).uses if _is_after(step, site)]
    for start in starts if climbs else ():
        for caller in call_sites(scope) if isinstance(start.node, ast.arg) else ():
            for given in arguments_for(start, [caller]):
                assert isinstance(given.node, ast.expr)
                found += _original_uses(given.node, caller, climbs - 1)
    return found


def _is_after(step: Step, site: CallSite) -> bool:
    wrapping, scope = site
    node, where, _ = step.spot
    points = [(entry.call, entry.scope) for entry in step.entered] + [hosted(node, where)]
    if points[0][1] is not scope and points[0][1].is_function and not step.left:
        points += call_sites(points[0][1])
    taken = {(ast.dump(test), outcome) for test, outcome in guards(wrapping, scope)}
    for point, home in points:
        assert isinstance(point, ast.expr)
        if home is scope and trees.start(point) < trees.end(wrapping):
            return False
        if any((ast.dump(test), not outcome) in taken for test, outcome in guards(point, home)):
            return False
    return True


def _passes(uses: list[Step], *, methods: bool) -> list[_Pass]:
    found = []
    for step in uses:
        node, scope, keys = step.spot
        method, call = method_call(node, scope)
        parent = scope.parents.get(node)
        if isinstance(parent, ast.Call) and parent.func is node:
            call = parent
        elif method != "forward" and (not methods or _NOT_A_PASS.search(method)):
            continue
        if call is None or keys or gradients.is_grad_off(call, scope):
            continue
        if any(gradients.is_grad_off(entry.call, entry.scope) for entry in step.entered):
            continue
        entries = {entry.function: entry.call for entry in step.entered}
        backwards = [
            each.spot
            for each in gradients.backward_passes(gradients.downstream([Spot(call, scope)]))
            # The result goes back to the caller that passed this model in.
            if not each.left or entries.get(scope.host, each.left[0][0]) is each.left[0][0]
        ]
        if backwards:
            found.append(_Pass(call, step, backwards))
    return found


def _is_deliberate(suspect: _Pass, proper: list[_Pass], home: Module) -> bool:
    """Whether the gradients are averaged in some other way, or are not meant for this model."""
    call, (node, scope, _) = suspect.call, suspect.step.spot
    assert isinstance(node, ast.expr)
    if is_within(call, scope, "no_sync") or gradients.is_frozen(node, scope):
        return True
    switches = {path_of(each) for each in scope.nodes(ast.Attribute) if each.attr in _MODES}
    if switches == {f"{path_of(node)}.eval"}:
        return True
    for module in (home, scope.module, suspect.backwards[0].scope.module):
        for operation in operations(module.scope):
            reduces = operation.name.startswith("all_reduce") and operation.output
            if reduces and "grad" in words_in(operation.output or call) + operation.scope.name:
                return True
    for other in proper:
        if set(other.backwards) & set(suspect.backwards):
            return True
        if other.step.spot.scope is scope and (
            set(loops_around(call, scope)) & set(loops_around(other.call, scope))
            or trees.start(other.call) > trees.start(call)
        ):
            return True
    return bool(proper) and any(gradients.needs_grad(each, scope) for each in call.args)
