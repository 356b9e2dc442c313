"""What a value must be, given the library that it goes on to feed."""

import ast

from codedag_lint.analysis import names
from codedag_lint.analysis.arrays.matching import PILLOW_METHOD, Operation, match, user_of
from codedag_lint.analysis.arrays.reach import may_feed_media
from codedag_lint.analysis.arrays.sizes import is_number
from codedag_lint.analysis.calls import near_call_sites
from codedag_lint.analysis.memo import remembered
from codedag_lint.analysis.onward import is_returned, moves
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot, key_of
from codedag_lint.analysis.trees import last_name
from codedag_lint.catalog.operations import operations

_PILLOW_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "HSV", "I", "F")
#: Their result is as large as their argument, which is an array too.
_SAME_SIZE = (
    "astype",
    "clip",
    "transpose",
    "copy",
    "ascontiguousarray",
    "round",
    "flip",
    "squeeze",
)


def fed(spot: Spot) -> str:
    """`image`, `pillow`, `waveform` or `spectrogram`, and empty if nothing shows it."""
    return _fed(spot, spot.scope) if may_feed_media(spot.scope) else ""


@remembered("")
def _fed(spot: Spot, scope: Scope) -> str:
    node, _, keys = spot
    if not spot.binding:
        user = user_of(node, scope)
        if not keys and isinstance(user, ast.Call) and _is_pillow_receiver(node, user, scope):
            return "pillow"
        if user and (operation := match(user, scope)):
            return _taken(spot, operation)
        if is_returned(spot):
            kinds = [fed(Spot(call, where, keys)) for call, where in near_call_sites(scope)]
            return kinds[0] if kinds and all(kinds) else ""
        if _loses_track(spot):
            return ""
    later = [each for each in moves(spot) or () if not _takes_other_types(each)]
    return next(filter(None, map(fed, later)), "")


def _takes_other_types(spot: Spot) -> bool:
    """A parameter whose function asks whether it is a tensor proves nothing about an argument."""
    if not isinstance(spot.node, ast.arg):
        return False
    return any(
        last_name(call.func) in ("isinstance", "is_tensor")
        and [last_name(each) for each in call.args[:1]] == [spot.node.arg]
        and "tensor" in spot.scope.module.source.segment(call).lower()
        for call in spot.scope.nodes(ast.Call)
    )


def _loses_track(spot: Spot) -> bool:
    """Whether what comes next may be another value, or of another size."""
    node, scope, keys = spot
    match scope.parents.get(node):
        case ast.Subscript(_, index):
            if keys:
                return key_of(index) is None and not isinstance(index, ast.Slice)
            return not isinstance(index, ast.Tuple)
        case ast.Assign(targets):
            unpacks_array = not keys and not isinstance(targets[0], ast.Name | ast.Attribute)
            return unpacks_array or isinstance(targets[0], ast.Subscript)
        case ast.For() | ast.comprehension():
            return keys[:1] != (None,)
        case ast.ListComp() | ast.GeneratorExp() as parent if node is parent.generators[0].iter:
            return keys[:1] != (None,)
    return False


def _taken(spot: Spot, operation: Operation) -> str:
    node, scope, keys = spot
    inputs = [(each, listed) for each, listed in operation.inputs if not is_number(each)]
    if not inputs or inputs[0] != (node, len(keys) == 1) or len(keys) > 1:
        return ""
    keyword = scope.parents.get(node)
    if operation.spec.takes and isinstance(keyword, ast.keyword) and keyword.arg == "S":
        return "spectrogram"  # librosa's features take one in place of the waveform.
    if operation.spec.takes:
        return operation.spec.takes
    name = operation.spec.source.rpartition(".")[2]
    scaled = operation.spec.source.startswith("operator.") and len(inputs) == 1
    return fed(Spot(operation.node, scope)) if scaled or name in _SAME_SIZE else ""


def _is_pillow_receiver(node: ast.AST, call: ast.Call, scope: Scope) -> bool:
    """`x.convert("RGB")`, or one of Pillow's methods with one of Pillow's constants."""
    method = call.func
    if not isinstance(method, ast.Attribute) or method.value is not node:
        return False
    if PILLOW_METHOD + method.attr not in operations():
        return False
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    if method.attr == "convert":
        return any(key_of(each) in _PILLOW_MODES for each in arguments[:1])
    constants = [names.dotted(getattr(each, "func", each), scope) for each in arguments]
    return any(name.startswith(("PIL.Image.", "PIL.ImageFilter.")) for name in constants)
