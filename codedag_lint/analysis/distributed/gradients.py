"""Whether a tensor has a gradient, and whether a backward pass starts from what is made of it."""

import ast
import re
from collections.abc import Sequence

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.calls import CallSite, call_sites, possible_callees
from codedag_lint.analysis.distributed.statements import (
    around,
    method_call,
    path_of,
    receiving_call,
    words_in,
)
from codedag_lint.analysis.distributed.tensors import METADATA
from codedag_lint.analysis.distributed.trails import Step, Trail, arguments_for, trail
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.flow import definitions, reads
from codedag_lint.analysis.objects import Frame, Instance, Values
from codedag_lint.analysis.onward import is_returned, moves
from codedag_lint.analysis.origins import origins
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot, spot_of

_MAX_ASKED = 400
_OFF = re.compile(r"no_grad|inference_mode|set_grad_enabled")
#: Networks that are by custom not trained by backpropagation.
_FROZEN = re.compile(
    r"teacher|momentum|frozen|(?<![a-z])(ema|ref|reference|target)(?![a-z])|_[km]$", re.IGNORECASE
)
#: Methods, attributes and functions through which no gradient flows.
_CUTS = METADATA | {
    "all", "any", "argmax", "argmin", "argsort", "backward", "bool", "data", "detach", "empty_like",
    "eq", "full_like", "grad", "indices", "int", "isfinite", "isnan", "item", "len", "long",
    "nonzero", "numpy", "ones_like", "print", "randn_like", "range", "tensor", "tolist",
    "zeros_like",
}  # fmt: skip
_NO_PARAMETERS = re.compile(r"Loss|Identity|ReLU|GELU|Softmax|Flatten|Pool|Dropout|Similarity")


def is_grad_off(node: ast.AST, scope: Scope) -> bool:
    blocks = [each for each in around(node, scope) if isinstance(each, ast.With)]
    managers = [item.context_expr for block in blocks for item in block.items]
    return bool(_OFF.search(words_in(*managers, *scope.host.decorators)))


def in_autograd_function(scope: Scope) -> bool:
    cls = scope.host.parent
    bases = names.lineage(cls) if cls and cls.is_class else ()
    return any(isinstance(e, names.External) and e.name.endswith(".Function") for e in bases)


def downstream(starts: Sequence[Spot]) -> Trail:
    """The spots that hold a value, or something differentiable that is computed from it."""
    return trail(starts, _computed)


def backward_passes(found: Trail) -> list[Step]:
    return [
        step
        for step in found.steps
        if _starts_backward(step.spot) and not any(is_grad_off(*site) for site in step.left)
    ]


def _starts_backward(spot: Spot) -> bool:
    node, scope, keys = spot
    if taker := receiving_call(node, scope):
        return trees.last_name(taker.func) in ("backward", "manual_backward")
    if scope.name == "training_step" and is_returned(spot):
        return keys in ((), ("loss",))  # Lightning takes a tensor, or a dictionary's `loss`.
    return method_call(node, scope)[0] == "backward"


def _computed(spot: Spot) -> list[Spot] | None:
    node, scope, keys = spot
    parent = scope.parents.get(node)
    attribute, call = method_call(node, scope)
    if taker := receiving_call(node, scope):
        if trees.last_name(taker.func) in _CUTS or is_grad_off(node, scope):
            return []
        if trees.last_name(taker.func) in ("append", "extend", "enumerate", "zip"):
            return None
        if isinstance(taker.func, ast.Attribute) and taker.func.attr == "update":
            owner = taker.func.value
            made = definitions(owner, scope) if isinstance(owner, ast.Name) else []
            return [spot_of(binding, keys) for binding in made]
        return None if moves(spot, possible_callees) else [Spot(taker, scope)]
    if isinstance(parent, ast.Subscript) and parent.value is node and keys:
        any_key = isinstance(parent.slice, ast.Name) and isinstance(parent.ctx, ast.Load)
        return [Spot(parent, scope, keys[1:])] if any_key else None
    if isinstance(parent, ast.AugAssign):
        return [Spot(parent, scope)] if isinstance(parent.target, ast.Name) else []
    if isinstance(parent, ast.Attribute | ast.BinOp | ast.UnaryOp):
        if attribute in _CUTS or is_grad_off(node, scope):
            return []
        return [Spot(call or parent, scope, (None,) if attribute == "values" and keys else ())]
    return None


def needs_grad(node: ast.expr, scope: Scope, callers: Sequence[CallSite] = ()) -> Spot | None:
    """Where a tensor gets a gradient. `callers` are the calls that lead here, innermost first."""
    pending = [Spot(node, scope)]
    seen = set(pending)
    for spot in pending:
        if len(pending) > _MAX_ASKED:
            break
        if isinstance(spot.node, ast.Call | ast.BinOp) and is_grad_off(spot.node, spot.scope):
            continue
        if _gives_grad(spot):
            return spot
        earlier = [each for each in _inputs(spot, callers) if each not in seen]
        seen.update(earlier)
        pending += earlier
    return None


def _inputs(spot: Spot, callers: Sequence[CallSite]) -> list[Spot]:
    node, scope, _ = spot
    if isinstance(node, ast.arg):
        sites = call_sites(scope)
        chosen = [site for site in callers if site in sites] or sites
        return arguments_for(spot, [site for site in chosen if not is_grad_off(*site)])
    parts: list[ast.expr] = []
    match node:
        case ast.Attribute(_, name) | ast.Call(ast.Attribute(_, name) | ast.Name(name)) if (
            name in _CUTS
        ):
            return []
        case ast.Call(function) if is_frozen(function, scope):
            return []
        case ast.Call(function, arguments) if not possible_callees(node, scope):
            library = names.dotted(function, scope)
            if library.startswith("torch."):
                parts = arguments
            elif isinstance(function, ast.Attribute) and not library:
                parts = [function.value]
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
            parts = [left, right]
        case ast.UnaryOp(_, operand):
            parts = [operand]
        case ast.List(elements) | ast.Tuple(elements) if not spot.keys:
            parts = elements
    return [Spot(part, scope) for part in parts] or origins(spot).spots


def _gives_grad(spot: Spot) -> bool:
    node, scope, _ = spot
    if binding := spot.binding:
        return any(_turns_grad_on(*read) for read in reads(binding))
    if not isinstance(node, ast.Call):
        return False
    for keyword in node.keywords:
        if keyword.arg == "requires_grad":
            return isinstance(keyword.value, ast.Constant) and keyword.value.value is True
    if isinstance(node.func, ast.Attribute) and _turns_grad_on(node.func.value, scope):
        return True
    if library := names.dotted(node.func, scope):
        return library.endswith(".Parameter")
    return _runs_network(node, scope) and not is_frozen(node.func, scope)


def _turns_grad_on(node: ast.expr, scope: Scope) -> bool:
    match method_call(node, scope):
        case "requires_grad_", ast.Call(_, [] | [ast.Constant(True)], []):
            return True
        case "requires_grad", _:
            match scope.parents.get(scope.parents[node]):
                case ast.Assign(_, ast.Constant(True)):
                    return True
    return False


class _Networks(Evaluator):
    """Sees through the calls that give a network back."""

    def evaluate(self, node: ast.expr, frame: Frame) -> Values:
        match node:
            case ast.Call(ast.Attribute(inner, "to" | "cuda" | "train" | "half" | "float")):
                return self.values(inner, frame)
        return super().evaluate(node, frame)


def _runs_network(call: ast.Call, scope: Scope) -> bool:
    """Whether a call runs a library's layers. A `forward` of the project is followed instead."""
    if possible_callees(call, scope):
        return False
    evaluator = _Networks(call_sites)
    for value in evaluator.values(call.func, evaluator.frame(scope)):
        for name in value.library_names if isinstance(value, Instance) else ():
            if name.startswith(("torch.nn.", "torchvision.models.", "timm.", "torch.compile")):
                return not _NO_PARAMETERS.search(name)
    # A network that is built out of sight is known by the parameters that an optimizer gets.
    path = path_of(call.func)
    return bool(path) and f"({path}.parameters()" in scope.module.source.text


def is_frozen(node: ast.expr, scope: Scope) -> bool:
    path, text = re.escape(path_of(node)), scope.module.source.text
    freezing = rf"\b{path}\.(requires_grad_\(False|parameters\(\):\s+\w+\.requires_grad\W+False)"
    if _FROZEN.search(path_of(node)):
        return True
    return bool(path) and "requires_grad" in text and bool(re.search(freezing, text))
