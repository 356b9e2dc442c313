"""Tensors that go to the host for work that could move, and come straight back."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.arrays.elements import of_dtype
from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.matching import Operation, user_of
from codedag_lint.analysis.arrays.sizes import is_number
from codedag_lint.analysis.calls import near_call_sites
from codedag_lint.analysis.onward import is_returned, moves
from codedag_lint.analysis.origins import origins
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot, key_of
from codedag_lint.analysis.trees import last_name

_MAX_SPOTS = 500
_TO_TENSOR = (
    "torch.from_numpy", "torch.tensor", "torch.as_tensor", "torch.asarray", "torch.Tensor",
    "torch.FloatTensor", "torch.stack", "torch.cat", "PIL.Image.fromarray",
    "torchvision.transforms.functional.to_tensor",
)  # fmt: skip
_TENSOR_METHODS = frozenset({
    "detach", "clone", "contiguous", "permute", "transpose", "squeeze", "unsqueeze", "view",
    "reshape", "float", "double", "half", "long", "byte", "to", "type", "mul", "div", "clamp",
})  # fmt: skip
_DESCRIPTIONS = ("shape", "dtype", "ndim", "size", "len")


class RoundTrip(NamedTuple):
    download: ast.Call
    work: list[Operation]
    upload: ast.Call
    upload_scope: Scope


def round_trips(scope: Scope) -> Iterator[RoundTrip]:
    for call in scope.nodes(ast.Call):
        if _is_download(call, scope) and (trip := _follow(call, scope)):
            yield trip


def follows_download(operation: Operation) -> bool:
    """Whether its first array has just left a tensor, and has at most been rearranged since."""
    scope = operation.scope
    pending = [Spot(node, scope) for node, _ in operation.inputs if not is_number(node)][:1]
    for spot in pending:
        earlier = []
        match spot.node:
            case ast.Call() as call if _is_download(call, scope):
                return True
            case ast.Call() as call if (step := operation_at(call, scope)) and step.spec.follower:
                earlier = [Spot(node, scope) for node, _ in step.inputs[:1]]
            case ast.Subscript(whole):
                earlier = [Spot(whole, scope)]
            case ast.Name():
                earlier = origins(spot).spots
        pending += [each for each in earlier if each.scope is scope and each not in pending]
    return False


def _is_download(call: ast.Call, scope: Scope) -> bool:
    if not isinstance(call.func, ast.Attribute) or call.func.attr != "numpy":
        return False
    if any(keyword.arg == "force" for keyword in call.keywords):
        return True
    pending = [Spot(call.func.value, scope)]
    for spot in pending:
        match spot.node:
            case ast.Call(ast.Attribute(receiver, method), arguments):
                if method == "cpu" or (method == "to" and "cpu" in map(key_of, arguments)):
                    return True
                if method in _TENSOR_METHODS:
                    pending.append(Spot(receiver, scope))
            case ast.Attribute(receiver, "data") | ast.Subscript(receiver):
                pending.append(Spot(receiver, scope))
            case ast.Name():
                pending += [e for e in origins(spot).spots if e.scope is scope and e not in pending]
    return False


def _is_upload(call: ast.Call, scope: Scope) -> bool:
    name = last_name(call.func)
    devices = [keyword.value for keyword in call.keywords if keyword.arg == "device"]
    if name == "to":
        devices += [
            each
            for each in call.args[:1]
            if not of_dtype(each, scope) and last_name(each) != "dtype"
        ]
    on_host = any(key_of(node) == "cpu" for each in devices for node in _expressions(each))
    chosen = any(isinstance(node, ast.IfExp) for each in devices for node in ast.walk(each))
    return name in ("cuda", "type_as", "new_tensor") or (bool(devices) and (chosen or not on_host))


def _expressions(root: ast.expr) -> list[ast.expr]:
    return [node for node in ast.walk(root) if isinstance(node, ast.expr)]


def _follow(download: ast.Call, scope: Scope) -> RoundTrip | None:
    """None as soon as anything on the host needs the data for a reason of its own."""
    pending = [Spot(download, scope)]
    work: list[Operation] = []
    upload: tuple[ast.Call, Scope] | None = None
    for spot in pending:
        node, where, keys = spot
        user, parent = user_of(node, where), where.parents.get(node)
        following = moves(spot)
        if following is not None:
            pass
        elif is_returned(spot):
            following = [Spot(call, at, keys) for call, at in near_call_sites(where)] or None
        elif _describes(parent) or _is_filled(parent):
            following = []
        elif isinstance(user, ast.Call) and _is_upload(user, where):
            upload, following = upload or (user, where), []
        elif isinstance(user, ast.Call) and _converts(user, where):
            following = [Spot(user, where)]
        elif user and (operation := operation_at(user, where)) and operation.spec.migratable:
            if not operation.spec.follower and operation not in work:
                work.append(operation)
            following = [Spot(user, where, operation.result_keys)]
        if following is None or len(pending) > _MAX_SPOTS:
            return None
        pending += [each for each in following if each not in pending]
    calls = [each for each in work if isinstance(each.node, ast.Call) and each.receiver is None]
    calls += [each for each in work if each.receiver and each.is_media]
    return RoundTrip(download, calls, *upload) if calls and upload else None


def _describes(parent: ast.AST | None) -> bool:
    named = parent.func if isinstance(parent, ast.Call) else parent
    return isinstance(named, ast.expr) and last_name(named) in _DESCRIPTIONS


def _is_filled(parent: ast.AST | None) -> bool:
    """The container that collects the results, as it is given another."""
    if isinstance(parent, ast.Subscript):
        return isinstance(parent.ctx, ast.Store)
    return isinstance(parent, ast.Attribute) and parent.attr in ("append", "extend")


def _converts(call: ast.Call, scope: Scope) -> bool:
    library = names.dotted(call.func, scope)
    return library in _TO_TENSOR if library else last_name(call.func) in _TENSOR_METHODS
