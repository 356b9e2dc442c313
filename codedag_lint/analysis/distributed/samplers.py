"""Shuffling DistributedSamplers that are iterated over again and again without `set_epoch`."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import by_name, has_unpacking
from codedag_lint.analysis.calls import CallSite, call_sites, calls_named
from codedag_lint.analysis.distributed.gradients import is_grad_off
from codedag_lint.analysis.distributed.programs import relatives_mentioning
from codedag_lint.analysis.distributed.statements import (
    Loop,
    around,
    loops_around,
    method_call,
    receiving_call,
    words_in,
)
from codedag_lint.analysis.distributed.trails import Step, Trail, history, sources, trail
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot

_PARAMETERS = ("dataset", "num_replicas", "rank", "shuffle", "seed")
_WRAPPERS = ("DataLoader", "BatchSampler", "tqdm", "enumerate", "zip", "islice")
_CONSUMERS = ("iter", "list", "tuple", "sorted", "sum")
_HARMLESS = ("len", "print", "isinstance", "bool", "next", "cycle")
_EVALUATION = re.compile(r"(?<![a-z])(val|valid|validat\w+|eval\w*|test|dev)(?![a-z])")
_MAX_CLIMB = 3


class Unseeded(NamedTuple):
    call: ast.Call
    scope: Scope
    #: The loop over epochs.
    loop: Loop
    loop_scope: Scope


def unseeded_samplers(module: Module) -> Iterator[Unseeded]:
    trails = {
        (call, scope): trail([Spot(call, scope)], _same_order)
        for scope in module.scopes
        for call, symbol in names.called_symbols(scope).items()
        if _is_sampler(symbol)
    }
    # A `set_epoch` is accounted for if it is seen to be called on one of these samplers.
    known = {method_call(*use.spot[:2])[1] for each in trails.values() for use in each.uses}
    for site, found in trails.items():
        if not found.complete or not _shuffles(*site):
            continue
        loop = next((loop for step in found.steps for loop in _epoch_loops(step, site)), None)
        if loop is None or any(_may_reseed(step, loop[1]) for step in found.uses):
            continue
        if not _is_set_out_of_sight(found, known):
            yield Unseeded(*site, *loop)


def _is_sampler(symbol: names.Symbol | None) -> bool:
    """Torch's own, or a subclass that takes its arguments and leaves the epoch to its user."""
    if isinstance(symbol, Scope) and symbol.is_class:
        own = [each for each in names.lineage(symbol) if isinstance(each, Scope)]
        methods = [method for each in own for method in each.children.values()]
        attributes = [node for method in methods for node in method.nodes(ast.Attribute)]
        if any("__init__" in each.bindings for each in own) or any(
            node.attr == "set_epoch" or (node.attr == "epoch" and isinstance(node.ctx, ast.Store))
            for node in attributes
        ):
            return False
        return any(_is_sampler(each) for each in names.lineage(symbol) if each not in own)
    name = symbol.name if isinstance(symbol, names.External) else ""
    return name.startswith("torch.utils.data.") and name.endswith(".DistributedSampler")


def _same_order(spot: Spot) -> list[Spot] | None:
    """A loader, and whatever wraps it, stands for its sampler."""
    node, scope, keys = spot
    parent = scope.parents.get(node)
    if isinstance(parent, ast.Attribute) and parent.attr in ("sampler", "batch_sampler"):
        return [Spot(parent, scope)]
    taker = receiving_call(node, scope)
    if taker and keys in ((), ("sampler",), ("batch_sampler",)) and _wraps(taker, scope):
        return [Spot(taker, scope)]
    if keys:
        _, call = method_call(node, scope)
        if call and isinstance(parent, ast.Attribute) and parent.attr in ("values", "items"):
            return [Spot(call, scope, (None, *(1,) * (parent.attr == "items"), *keys[1:]))]
        return None
    # What a loop takes out of it are batches.
    return [] if _is_iterated(spot) else None


def _wraps(call: ast.Call, scope: Scope) -> bool:
    called = names.meanings(call.func, scope)
    classes = [
        e
        for each in called
        if isinstance(each, Scope) and each.is_class
        for e in names.lineage(each)
    ]
    libraries = [each.name for each in (*called, *classes) if isinstance(each, names.External)]
    return any(name.rpartition(".")[2] in _WRAPPERS for name in libraries)


def _is_iterated(spot: Spot) -> bool:
    looping = ast.For | ast.comprehension | ast.YieldFrom
    parent = spot.scope.parents.get(spot.node)
    if isinstance(parent, trees.Comprehension):
        return parent.generators[0].iter is spot.node
    return isinstance(parent, looping) and not spot.binding


def _shuffles(call: ast.Call, scope: Scope) -> bool:
    arguments = by_name(call, _PARAMETERS)
    if has_unpacking(call):
        return False
    if seed := arguments.get("seed"):
        words = words_in(seed, *(spot.node for spot in sources(seed, scope)))
        looping = loops_around(call, scope) and not isinstance(seed, ast.Constant)
        if looping or re.search("epoch|step|time|rand", words):
            return False
    if shuffle := arguments.get("shuffle"):
        given = [spot.node for spot in sources(shuffle, scope)]
        return any(isinstance(each, ast.Constant) and each.value for each in given)
    return True


def _may_reseed(step: Step, loop_scope: Scope) -> bool:
    """Whether a use sets the epoch, or hands the sampler to code that cannot be seen."""
    node, scope, _ = step.spot
    attribute, call = method_call(node, scope)
    if attribute == "set_epoch":
        if call and scope is loop_scope and not loops_around(call, scope):
            # Beside the loop it runs once, unless the function itself is called for each epoch.
            given = [spot.node for each in call.args for spot in history(each, scope)[0]]
            return any(isinstance(each, ast.arg) and each.arg == "epoch" for each in given)
        return not (call and len(call.args) == 1 and isinstance(call.args[0], ast.Constant))
    if taker := receiving_call(node, scope):
        return trees.last_name(taker.func) not in (*_CONSUMERS, *_HARMLESS)
    handed_on = isinstance(scope.parents.get(node), ast.Return | ast.Yield)
    return attribute in ("epoch", "seed") or handed_on


def _is_set_out_of_sight(found: Trail, known: set[ast.Call | None]) -> bool:
    modules = relatives_mentioning((step.spot.scope.module for step in found.steps), "set_epoch")
    return modules is None or any(
        '"set_epoch"' in module.source.text.replace("'", '"')
        or any(call not in known for call, _ in calls_named("set_epoch", module))
        for module in modules
    )


def _epoch_loops(step: Step, made: CallSite) -> Iterator[tuple[Loop, Scope]]:
    """The loops that repeat a pass over the sampler, unless that pass is an evaluation."""
    node, scope, keys = step.spot
    parent = scope.parents.get(node)
    taker = receiving_call(node, scope)
    consumed = taker is not None and trees.last_name(taker.func) in _CONSUMERS
    if keys or not (consumed or _is_iterated(step.spot)) or not isinstance(node, ast.expr):
        return
    if _is_evaluation(node, scope, parent):
        return
    entries = {entry.function: (entry.call, entry.scope) for entry in step.entered}
    makers = {made, *step.left}
    points: list[tuple[ast.expr, Scope, int, bool]] = [(node, scope, 0, False)]
    for point, where, depth, remade in points:
        if is_grad_off(point, where):
            continue
        for loop in loops_around(point, where):
            anew = remade or any(e.host is where.host and loop in around(c, e) for c, e in makers)
            if _counts_epochs(loop, named=anew):
                yield loop, where.host
        host = where.host
        if host.is_function and depth < _MAX_CLIMB and len(points) < 50:
            remade |= any(each.host is host for _, each in makers)
            sites = [entries[host]] if host in entries else call_sites(host)
            points += [(call, caller, depth + 1, remade) for call, caller in sites]


def _is_evaluation(node: ast.expr, scope: Scope, parent: ast.AST | None) -> bool:
    """The order of the samples does not matter there."""
    body = words_in(*parent.body) if isinstance(parent, ast.For) else ""
    if "backward" in body:
        return False
    name = "" if scope.host.name.startswith("test_") else scope.host.name.lower()
    return "no_grad" in body or bool(_EVALUATION.search(f"{words_in(node)} {name}"))


def _counts_epochs(loop: Loop, *, named: bool) -> bool:
    """A loop that makes a new sampler each time may be over folds or data sets: it must say so."""
    if isinstance(loop, ast.While):
        return not named or "epoch" in words_in(loop.test)
    words = words_in(loop.target, loop.iter)
    return "epoch" in words or (not named and bool(re.search(r"\b(t?range|count)\b", words)))
