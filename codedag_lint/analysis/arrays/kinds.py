"""Whether a value is bulk data: an `image`, a `pillow` image, a `waveform` or a `spectrogram`.

It is if it comes from a decoder or a media library, or feeds one. Boxes, matrices and scalars do
neither, and their kind is the empty string.
"""

import ast
from collections.abc import Iterable

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import passed
from codedag_lint.analysis.arrays.feeding import fed
from codedag_lint.analysis.arrays.matching import Operation, enhancer_of, match, user_of
from codedag_lint.analysis.arrays.reach import callers, may_hold_media
from codedag_lint.analysis.arrays.sizes import is_few_pixels, is_number, is_tiny
from codedag_lint.analysis.calls import call_sites
from codedag_lint.analysis.flow import flow
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.members import self_name
from codedag_lint.analysis.memo import per_scope, remembered
from codedag_lint.analysis.origins import origins
from codedag_lint.analysis.scopes import Binding, How, Scope
from codedag_lint.analysis.spots import Spot
from codedag_lint.analysis.trees import is_none, last_name

_PILLOW_CLASSES = ("PIL.Image.Image", "PIL.Image", "PIL.ImageFile.ImageFile")
_ONLY_FOR_ARRAYS = ("numpy.ndarray.astype", "numpy.clip", "numpy.transpose")
_ELEMENTWISE = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def kind(spot: Spot) -> str:
    return _kind(spot, spot.scope) if may_hold_media(spot.scope) else ""


def operation_at(node: ast.AST, scope: Scope) -> Operation | None:
    """The operation that a node is. A method is looked up by the kind of its receiver."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        of_pillow = match(node, scope, pillow=True)
        if of_pillow and of_pillow.receiver and kind(Spot(node.func.value, scope)) == "pillow":
            return of_pillow
    return match(node, scope)


def input_kind(operation: Operation) -> str:
    """The kind of the first input that is bulk data."""
    for node, listed in operation.inputs:
        items = node.elts if listed and isinstance(node, ast.List | ast.Tuple) else None
        spots = [Spot(node, operation.scope, (None,) * listed)]
        for spot in [Spot(item, operation.scope) for item in items] if items else spots:
            if found := kind(spot):
                return found
    return ""


@remembered("")
def _kind(spot: Spot, scope: Scope) -> str:
    node, _, keys = spot
    if isinstance(node, ast.Constant) or is_tiny(node, scope):
        return ""
    if isinstance(node, ast.Name) and not keys and not spot.binding:
        narrowed = _narrowed(node, scope)
        if narrowed is not None:
            return narrowed
    if isinstance(node, ast.Subscript) and not keys and is_few_pixels(node.slice):
        return ""
    if operation := operation_at(node, scope):
        return _result(operation, spot)
    binding = spot.binding
    if binding and binding.how is How.PARAMETER:
        return _annotated(binding, spot) or fed(spot) or _passed_in(binding, spot)
    if isinstance(node, ast.Call):
        if (enhancer := enhancer_of(node)) and kind(Spot(enhancer, scope, keys)) == "pillow":
            return "pillow"
        if names.dotted(node.func, scope).startswith("torch."):
            return ""
        return _inherited(spot) or fed(spot) or _transformed(node, spot)
    return _inherited(spot) or (fed(spot) if binding else "")


def _transformed(call: ast.Call, spot: Spot) -> str:
    """`image = transform(image)` with any function, if NumPy then works on the result."""
    scope = spot.scope
    match scope.parents[call], call.args:
        case ast.Assign([ast.Name() as target]), [ast.Name() as given, *_]:
            if spot.keys or target.id != given.id or names.dotted(call.func, scope):
                return ""
            users = [user_of(read, scope) for read in flow(scope).reads(scope.binding_at[target])]
            if any(isinstance(user, ast.Call) and _needs_array(user, scope) for user in users):
                found = kind(Spot(given, scope))
                return "image" if found == "pillow" else found
    return ""


def _needs_array(call: ast.Call, scope: Scope) -> bool:
    operation = match(call, scope)
    return operation is not None and operation.spec.source in _ONLY_FOR_ARRAYS


def _inherited(spot: Spot) -> str:
    match spot.node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            operands = [left, right] if isinstance(op, _ELEMENTWISE) and not spot.keys else []
            kinds = (kind(Spot(each, spot.scope)) for each in operands)
            return next((each for each in kinds if each and each != "pillow"), "")
        case ast.AugAssign(target):
            return kind(Spot(target, spot.scope, spot.keys))
    spots, unrelated = origins(spot)
    return _shared(spots) if unrelated else next(filter(None, map(kind, spots)), "")


def _shared(spots: list[Spot]) -> str:
    """A kind, if every one of the spots is bulk data."""
    return kind(spots[0]) if spots and all(map(kind, spots)) else ""


def _result(operation: Operation, spot: Spot) -> str:
    if not operation.gives_array_at(spot.keys):
        return ""
    if operation.spec.gives:
        return operation.spec.gives
    inputs = [node for node, _ in operation.inputs]
    if all(is_number(node) or is_tiny(node, spot.scope) for node in inputs):
        return ""
    found = input_kind(operation) or fed(spot)
    if found == "pillow":
        # NumPy's functions convert a Pillow image. Its methods and operators are not NumPy's.
        is_function = isinstance(operation.node, ast.Call) and operation.receiver is None
        return "image" if is_function else ""
    return found


def _narrowed(name: ast.Name, scope: Scope) -> str | None:
    """The kind that an `isinstance` around the read leaves it, or None if there is no such test."""
    if not _tests_types(scope):
        return None
    for test, outcome in guards(name, scope):
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test, outcome = test.operand, not outcome
        match test:
            case ast.Call(function, [ast.Name(tested), *classes]) if tested == name.id:
                if last_name(function) == "is_tensor" and outcome:
                    return ""
                if last_name(function) != "isinstance" or not classes:
                    continue
                options = getattr(classes[0], "elts", classes[:1])
                listed = {names.dotted(each, scope) for each in options}
                if ("numpy.ndarray" in listed) == outcome or _is_rebound(name, test, scope):
                    continue
                return "pillow" if outcome and listed <= set(_PILLOW_CLASSES) else ""
    return None


@per_scope
def _tests_types(scope: Scope) -> bool:
    return any(last_name(c.func) in ("isinstance", "is_tensor") for c in scope.nodes(ast.Call))


def _is_rebound(name: ast.Name, test: ast.expr, scope: Scope) -> bool:
    rows = [getattr(each.node, "lineno", 0) for each in scope.bindings.get(name.id, ())]
    return any(test.lineno < row < name.lineno for row in rows)


def _annotated(parameter: Binding, spot: Spot) -> str:
    annotation, outer = getattr(parameter.node, "annotation", None), parameter.scope.parent
    if annotation is None or outer is None or spot.keys:
        return ""
    if isinstance(annotation, ast.BinOp) and is_none(annotation.right):
        annotation = annotation.left
    if isinstance(annotation, ast.Constant):
        quoted = str(annotation.value).removesuffix("| None").strip()
        return "pillow" if quoted in ("Image.Image", *_PILLOW_CLASSES) else ""
    return "pillow" if names.dotted(annotation, outer) in _PILLOW_CLASSES else ""


def _passed_in(parameter: Binding, spot: Spot) -> str:
    """The kind that every known caller passes: a helper may serve boxes as well as images."""
    function, name = parameter.scope, parameter.name
    if name == self_name(function):
        return ""
    # The search of other files costs more, so it only has to confirm what the near callers show.
    found = _given_by(callers(function), parameter, spot)
    return found and _given_by(call_sites(function) or callers(function), parameter, spot)


def _given_by(sites: Iterable[tuple[ast.Call, Scope]], parameter: Binding, spot: Spot) -> str:
    function = parameter.scope
    given = [(passed(call, function).get(parameter.name), scope) for call, scope in sites]
    spots = [Spot(node, scope, spot.keys) for node, scope in given if node and not is_none(node)]
    return _shared([each for each in spots if each.scope is not function])
