"""Matches calls and operators to the rows of the operation tables."""

import ast
from dataclasses import dataclass
from functools import cache

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import by_name, has_unpacking
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.memo import remembered
from codedag_lint.analysis.origins import origins
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Keys, Spot
from codedag_lint.analysis.trees import is_none, last_name
from codedag_lint.catalog.operations import kernels, operations
from codedag_lint.catalog.opspec import OpSpec

Node = ast.Call | ast.BinOp | ast.UnaryOp | ast.AugAssign

ARRAY_METHOD = "numpy.ndarray."
PILLOW_METHOD = "PIL.Image.Image."
ENHANCER = "PIL.ImageEnhance."
#: Ends the source of a row that stands for the objects of a class.
_PIPELINE = ".__call__"
CLAHE_METHOD = "cv2.CLAHE."
#: Libraries whose calls prove that their arguments are bulk data.
MEDIA_LIBRARIES = ("cv2.", "PIL.", "librosa.")
_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.USub: "neg",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Operation:
    """A call or an operator, with the row that describes it."""

    node: Node
    scope: Scope
    spec: OpSpec
    #: By parameter. A method's receiver is among them.
    arguments: dict[str, ast.expr]
    #: The receiver, if it is written as a method.
    receiver: ast.expr | None = None
    #: It already calls `ops`.
    migrated: bool = False
    through_partial: bool = False

    @property
    def is_media(self) -> bool:
        return self.spec.source.startswith(MEDIA_LIBRARIES) or self.is_pipeline

    @property
    def is_pipeline(self) -> bool:
        """Whether it makes a `Compose`, whose calls then do the work."""
        return self.spec.source.endswith(_PIPELINE)

    @property
    def name(self) -> str:
        """The dotted name of what the original code calls."""
        return self.spec.source.removesuffix(_PIPELINE)

    @property
    def creates(self) -> bool:
        """Whether NumPy makes the array from no other, as `zeros` does."""
        return self.spec.source.startswith("numpy.") and not self.spec.inputs

    @property
    def inputs(self) -> list[tuple[ast.expr, bool]]:
        """The arguments that carry bulk data, and whether each is a list of arrays."""
        return [
            (self.arguments[name.lstrip("*")], name.startswith("*"))
            for name in self.spec.inputs
            if name.lstrip("*") in self.arguments
        ]

    @property
    def may_write(self) -> bool:
        """Whether the result may go into an array of the caller's."""
        given = self.arguments.get(self.spec.writes)
        hidden = isinstance(self.node, ast.Call) and has_unpacking(self.node)
        return bool(self.spec.writes) and (hidden or not (given is None or is_none(given)))

    @property
    def may_alias(self) -> bool:
        """Whether the result may share memory with the first input."""
        if self.spec.aliases and "copy" in self.spec.parameters:
            hidden = isinstance(self.node, ast.Call) and has_unpacking(self.node)
            return hidden or "copy" in self.arguments
        return self.spec.aliases

    @property
    def result_keys(self) -> Keys:
        """Where the arrays are in the result."""
        parts = self.spec.returns.split(", ")
        return (parts.index("array"),) if len(parts) > 1 else (None,) * (parts == ["arrays"])

    def gives_array_at(self, keys: Keys) -> bool:
        if self.spec.returns == "arrays":
            return len(keys) == 1
        return self.spec.returns != "value" and keys == self.result_keys


@cache
def method_names() -> frozenset[str]:
    return frozenset(
        source.rpartition(".")[2]
        for source in operations()
        if source.startswith((ARRAY_METHOD, PILLOW_METHOD, CLAHE_METHOD))
    )


def match(node: ast.AST, scope: Scope, *, pillow: bool = False) -> Operation | None:
    """The operation that a node is, if its operands are arrays or, for `pillow`, Pillow images."""
    if not isinstance(node, Node):
        return None
    if pillow and isinstance(node, ast.Call) and not names.meanings(node.func, scope):
        takes_axes = len(node.args) > 1 or any(isinstance(each, ast.Tuple) for each in node.args)
        if not (takes_axes and last_name(node.func) == "transpose"):
            return _method(PILLOW_METHOD, node, scope)
    return _match(node, scope)


_NONE: Operation | None = None


@remembered(_NONE)
def _match(node: Node, scope: Scope) -> Operation | None:
    if isinstance(node, ast.Call):
        return _call(node, scope)
    name = _OPERATORS.get(type(node.op))
    if isinstance(node, ast.AugAssign):
        name, operands = f"i{name}", [node.target, node.value]
    else:
        operands = [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]
    spec = operations().get(f"operator.{name}")
    if spec is None:
        return None
    return Operation(node, scope, spec, dict(zip(spec.parameters, operands, strict=False)))


def _call(call: ast.Call, scope: Scope) -> Operation | None:
    symbol = names.called_symbols(scope)[call]
    preset: dict[str, ast.expr] = {}
    skipped = 0
    partial = isinstance(symbol, names.Partial)
    while isinstance(symbol, names.Partial):
        skipped += len(symbol.call.args) - 1
        if symbol.scope is scope:
            preset = by_name(symbol.call, ()) | preset
        symbol = symbol.target
    if symbol is None:
        return _method(ARRAY_METHOD, call, scope) or _opencv_method(call, scope)
    if not isinstance(symbol, names.External):
        return None
    migrated = symbol.name.startswith(f"{names.OPS}.")
    table = kernels() if migrated else operations()
    spec = table.get(symbol.name.removeprefix(f"{names.OPS}."))
    if spec is None and symbol.name.endswith(".Compose"):
        spec = table.get(symbol.name + _PIPELINE)
    if spec is None or (spec.source == "numpy.where" and skipped + len(call.args) < 3):
        return None
    arguments = preset | by_name(call, spec.parameters[skipped:])
    return Operation(call, scope, spec, arguments, None, migrated, partial)


def _method(prefix: str, call: ast.Call, scope: Scope) -> Operation | None:
    if not isinstance(call.func, ast.Attribute):
        return None
    spec = operations().get(prefix + call.func.attr)
    if spec is None:
        return None
    arguments = by_name(call, spec.parameters[1:]) | {spec.parameters[0]: call.func.value}
    return Operation(call, scope, spec, arguments, call.func.value)


def _video_read(call: ast.Call, scope: Scope) -> Operation | None:
    match call.func:
        case ast.Attribute(ast.Name() as capture, "read" | "retrieve" as method):
            for binding in definitions(capture, scope):
                made = binding.value.func if isinstance(binding.value, ast.Call) else None
                if made and names.dotted(made, binding.scope) == "cv2.VideoCapture":
                    return Operation(call, scope, operations()[f"cv2.VideoCapture.{method}"], {})
    return None


def _opencv_method(call: ast.Call, scope: Scope) -> Operation | None:
    match call.func:
        case ast.Attribute(receiver, "apply") if _is_clahe(receiver, scope):
            return _method(CLAHE_METHOD, call, scope)
    return _video_read(call, scope)


def _is_clahe(node: ast.expr, scope: Scope) -> bool:
    spots, makers = [Spot(node, scope)], set()
    for spot in spots:
        earlier = origins(spot).spots
        spots += [each for each in earlier if each not in spots]
        if not earlier and not is_none(spot.node):
            made = spot.node.func if isinstance(spot.node, ast.Call) else None
            makers.add(made and names.dotted(made, spot.scope))
    return makers == {"cv2.createCLAHE"}


def enhancer_of(node: ast.AST | None) -> ast.expr | None:
    """The `x` of `x.enhance(factor)`."""
    match node:
        case ast.Call(ast.Attribute(enhancer, "enhance")):
            return enhancer
    return None


def user_of(node: ast.AST, scope: Scope) -> ast.AST | None:
    """The call or operator that `node` is an argument, a receiver or an operand of."""
    parent = scope.parents.get(node)
    if isinstance(parent, ast.keyword):
        return scope.parents[parent]
    if isinstance(parent, ast.Attribute):
        call = scope.parents[parent]
        return call if isinstance(call, ast.Call) and call.func is parent else None
    return parent
