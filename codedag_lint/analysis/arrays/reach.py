"""Which functions can meet bulk data at all. Most code is far from any, and is not examined."""

import ast
from collections.abc import Iterable, Iterator

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import is_method
from codedag_lint.analysis.arrays.matching import match
from codedag_lint.analysis.calls import call_sites, near_call_sites, own_methods
from codedag_lint.analysis.memo import per_scope, remembered
from codedag_lint.analysis.origins import origins
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot
from codedag_lint.analysis.transforms import transform_steps
from codedag_lint.analysis.trees import Function, last_name, parameters

MEDIA_SOURCES = (
    "cv2.", "PIL.", "librosa.", "soundfile.", "scipy.io.", "skimage.io.", "imageio.", "tifffile.",
    "matplotlib.pyplot.imread", "torchvision.", f"{names.OPS}.cv2.", f"{names.OPS}.CLAHE.",
    f"{names.OPS}.Image", f"{names.OPS}.librosa.",
)  # fmt: skip
_NOT_ARRAYS = ("int", "float", "bool", "str", "Tensor", "Path")
_PILLOW_METHODS = ("convert", "resize", "rotate")


def library_name(symbol: names.Symbol | None) -> str:
    """The library function that a symbol is, also through `functools.partial`."""
    while isinstance(symbol, names.Partial):
        symbol = symbol.target
    return symbol.name if isinstance(symbol, names.External) else ""


def _own_scopes(scope: Scope) -> Iterator[Scope]:
    """A scope with its comprehensions and, for a function, all that is nested in it."""
    yield scope
    for inner in scope.children.values():
        if scope.is_function or inner.is_comprehension:
            yield from _own_scopes(inner)


@per_scope
def _calls_media(scope: Scope) -> bool:
    for inner in _own_scopes(scope):
        for call, symbol in names.called_symbols(inner).items():
            if symbol is None:
                if last_name(call.func) in _PILLOW_METHODS:
                    return True
                if last_name(call.func) == "apply" and match(call, inner):
                    return True
            elif library_name(symbol).startswith(MEDIA_SOURCES):
                operation = match(call, inner)
                if (
                    operation
                    and not operation.is_pipeline
                    and (operation.spec.takes or operation.spec.gives or operation.is_media)
                ):
                    return True
    return _mentions_pillow(scope.module.scope) and _names_pillow(scope)


@per_scope
def _mentions_pillow(module_scope: Scope) -> bool:
    return "PIL" in module_scope.module.source.text


def _names_pillow(scope: Scope) -> bool:
    """In an annotation, a type test or the argument of a method."""
    given = parameters(scope.node) if isinstance(scope.node, ast.FunctionDef) else []
    types = [each.annotation for each in given if each.annotation]
    for call in scope.nodes(ast.Call):
        types += call.args[-1:] if last_name(call.func) in ("isinstance", "transpose") else []
    return any(map(_has_image_in_name, types))


def _has_image_in_name(node: ast.expr) -> bool:
    match node:
        case ast.Name(name) | ast.Constant(str() as name):
            return "Image" in name
        case ast.Attribute(owner, name):
            return "Image" in name or _has_image_in_name(owner)
        case ast.Tuple([first, *_]) | ast.BinOp(first):
            return _has_image_in_name(first)
    return False


def reaches_media(scope: Scope) -> bool:
    """Whether a function calls a decoder or a media library, itself or through others."""
    return _reaches_media(scope.host, scope)


@remembered(False)
def _reaches_media(scope: Scope, _scope: Scope) -> bool:
    if _calls_media(scope):
        return True
    for inner in _own_scopes(scope):
        for call, symbol in names.called_symbols(inner).items():
            if isinstance(symbol, Scope):
                if any(map(reaches_media, _functions(symbol))):
                    return True
            elif symbol is None and any(map(reaches_media, own_methods(call, inner))):
                return True
    return False


def _functions(symbol: Scope) -> Iterable[Scope]:
    """Making an object counts as calling its methods."""
    return [symbol] if symbol.is_function else symbol.children.values()


def may_feed_media(scope: Scope) -> bool:
    """Whether a value here can go on to a media library: by a call, a return or an attribute."""
    return _may_feed_media(scope.host, scope)


@remembered(False)
def _may_feed_media(scope: Scope, _scope: Scope) -> bool:
    if reaches_media(scope) or _shares_with_media(scope):
        return True
    found = near_call_sites(scope) if scope.is_function else []
    return bool(found) and all(may_feed_media(at) for _, at in found)


def _shares_with_media(scope: Scope) -> bool:
    """Through a closure, a global or the attributes of `self`."""
    outer = scope.parent
    if outer is None:
        return False
    return _surrounds_media(outer.host)


@per_scope
def _surrounds_media(scope: Scope) -> bool:
    return has_media_method(scope) or _calls_media(scope) or _shares_with_media(scope)


@per_scope
def has_media_method(scope: Scope) -> bool:
    return scope.is_class and any(map(_calls_media, scope.children.values()))


def may_hold_media(scope: Scope) -> bool:
    return _may_hold_media(scope.host, scope)


@remembered(False)
def _may_hold_media(scope: Scope, _scope: Scope) -> bool:
    if reaches_media(scope) or _shares_with_media(scope):
        return True
    found = callers(scope) if _may_take_array(scope) else []
    return bool(found) and all(may_hold_media(at) for _, at in found if at.host is not scope)


def _may_take_array(scope: Scope) -> bool:
    if not isinstance(scope.node, Function):
        return False
    given = parameters(scope.node)[is_method(scope) :]
    return any(not (e.annotation and last_name(e.annotation) in _NOT_ARRAYS) for e in given)


@per_scope
def callers(function: Scope) -> list[tuple[ast.Call, Scope]]:
    """Other files are searched only for a function whose own code suggests arrays."""
    if not _handles_arrays(function):
        return near_call_sites(function)
    if sites := call_sites(function):
        return list(sites)
    entrances = [step.entrance for step in transform_steps(function) if step.frame.arguments]
    return [(node, frame.scope) for node, frame in entrances if isinstance(node, ast.Call)]


def _handles_arrays(function: Scope) -> bool:
    if any(
        name.startswith(("numpy.", names.OPS)) for name in names.library_calls(function).values()
    ):
        return True
    methods = ("astype", "resize", "rotate")
    if any(last_name(call.func) in methods for call in function.nodes(ast.Call)):
        return True
    operands = [side for node in function.nodes(ast.BinOp) for side in (node.left, node.right)]
    return any(_is_array_constant(each, function) for each in operands)


def _is_array_constant(node: ast.expr, function: Scope) -> bool:
    """A global or an attribute that NumPy made, such as a mean to subtract."""
    if isinstance(node, ast.Name) and function.owner(node.id) is function:
        return False
    spots = (
        origins(Spot(node, function)).spots if isinstance(node, ast.Name | ast.Attribute) else []
    )
    spots += [origin for spot in spots if spot.binding for origin in origins(spot).spots]
    return any(
        isinstance(made, ast.Call) and names.dotted(made.func, scope).startswith("numpy.")
        for made, scope, _ in spots
    )
