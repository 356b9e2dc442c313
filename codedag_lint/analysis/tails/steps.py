"""Which calls and operators are steps of a tail. `ops/_tails/steps.py` has the same list."""

import ast
from enum import Enum, auto
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.arrays.sizes import is_number
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.members import is_own_attribute
from codedag_lint.analysis.memo import remembered
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Keys, key_of
from codedag_lint.analysis.tails import marks
from codedag_lint.analysis.trees import last_name


def _listed(**words: str) -> frozenset[str]:
    return frozenset(f"{owner}.{name}" for owner, text in words.items() for name in text.split())


KNOWN = _listed(
    method="astype clip copy round float double half long int byte bool to type contiguous clone "
    "numpy add sub mul div clamp add_ sub_ mul_ div_ clamp_ clamp_min clamp_max detach cpu "
    "transpose swapaxes permute movedim moveaxis flip unsqueeze repeat",
    numpy="array asarray ascontiguousarray copy float32 float64 clip add subtract multiply divide "
    "true_divide minimum maximum rint round transpose swapaxes moveaxis flip fliplr flipud rot90 "
    "expand_dims float16 rollaxis repeat",
    torch="from_numpy as_tensor tensor FloatTensor Tensor clamp clip flip permute rot90 add sub "
    "mul div transpose movedim moveaxis unsqueeze",
    cv2="LUT flip rotate cvtColor",
    torchvision="normalize convert_image_dtype to_dtype hflip vflip horizontal_flip vertical_flip "
    "to_tensor pil_to_tensor to_image Normalize ConvertImageDtype ToDtype ToPureTensor ToTensor "
    "PILToTensor ToImage",
)
#: Their kernels are approximate, so they are steps only where the call says that it may be.
WARPS = ("cv2.warpAffine", "cv2.warpPerspective")
#: The label of the conversion with which a preset of torchvision's weights ends.
PRESET = "weights.transforms()"
_TAKE_A_TYPE = _listed(
    method="astype to type",
    numpy="array asarray ascontiguousarray",
    torch="as_tensor tensor",
    torchvision="convert_image_dtype to_dtype ConvertImageDtype ToDtype",
)
#: Bytes for each value, by the name of a type or of a function that casts to it.
_WIDTHS = {
    "uint8": 1, "byte": 1, "bool": 1, "float16": 2, "half": 2, "float32": 4, "float": 4, "int32": 4,
    "int": 4, "FloatTensor": 4, "Tensor": 4, "to_tensor": 4, "ToTensor": 4, "float64": 8,
    "double": 8, "int64": 8, "long": 8, "LongTensor": 8,
}  # fmt: skip
_ARITHMETIC = _listed(
    method="sub mul div", torch="sub mul div", numpy="subtract multiply divide true_divide"
)
_AUGMENTING = _listed(
    method="flip",
    numpy="flip fliplr flipud rot90",
    torch="flip rot90",
    cv2="LUT flip rotate",
    torchvision="hflip vflip horizontal_flip vertical_flip",
)
_FLIPS = ("RandomHorizontalFlip", "RandomVerticalFlip")
_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//"}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//"}
_REORDERINGS = ("BGR2RGB", "RGB2BGR", "GRAY2BGR", "GRAY2RGB")
_DRAWS = ("uniform", "random", "gauss", "float", "int", "randint", "item")


class Role(Enum):
    #: It makes wider values of uint8, by a cast.
    CAST = auto()
    #: It may make wider values of uint8, as `/` does.
    ARITHMETIC = auto()
    #: It gives uint8 again.
    NARROWING = auto()
    #: A flip, a turn or a table, which often differs from sample to sample.
    AUGMENTING = auto()
    #: It calls a function of the project, or a transform.
    CALL = auto()
    OTHER = auto()


class Step(NamedTuple):
    node: ast.expr | ast.AugAssign
    scope: Scope
    #: As users know it.
    label: str
    role: Role
    #: The operand that is the image. A transform in a list has none.
    image: ast.expr | None = None
    #: For a call that has to go through `ops.tail.step`: where its result holds deferred images.
    parts: frozenset[Keys] = frozenset()
    #: Bytes for each value of the result, where the step says.
    width: int = 0

    @property
    def widens(self) -> bool:
        return self.role in (Role.CAST, Role.ARITHMETIC)


_NONE: Step | None = None


@remembered(_NONE)
def step_at(node: ast.AST, scope: Scope) -> Step | None:
    """The step that a node is, if its operand is an image."""
    match node:
        case ast.BinOp(left, op, right) if type(op) in _SYMBOLS:
            return _operator(node, scope, _SYMBOLS[type(op)], [left, right])
        case ast.AugAssign(ast.Name() | ast.Subscript(ast.Name()) as target, op) if (
            type(op) in _SYMBOLS
        ):
            return Step(node, scope, f"{_SYMBOLS[type(op)]}=", Role.OTHER, target)
        case ast.Subscript(image, index, ast.Load()) if _rearranges(index):
            axes = index.elts[:2] if isinstance(index, ast.Tuple) else [index]
            is_flip = any(isinstance(e, ast.Slice) and e.step for e in axes) and not _dots(axes)
            label = ast.unparse(ast.Subscript(ast.Name(""), index))
            return Step(node, scope, label, Role.AUGMENTING if is_flip else Role.OTHER, image)
        case ast.Call():
            return _call(node, scope)
    return None


def _dots(axes: list[ast.expr]) -> bool:
    return any(isinstance(each, ast.Constant) and each.value is ... for each in axes)


def _operator(node: ast.expr, scope: Scope, symbol: str, operands: list[ast.expr]) -> Step:
    # A tensor on the left would ask the stand-in for its class, so only a number may be there.
    image = operands[1] if _is_scalar(operands[0], scope) else operands[0]
    return Step(node, scope, symbol, Role.ARITHMETIC if symbol in "-*/" else Role.OTHER, image)


def _is_scalar(node: ast.AST | None, scope: Scope, depth: int = 0) -> bool:
    match node:
        case ast.Name() if depth < 3:
            bindings = definitions(node, scope)
            return bool(bindings) and all(
                not each.indices and _is_scalar(each.value, each.scope, depth + 1)
                for each in bindings
            )
        case ast.BinOp(left, _, right) if depth < 3:
            return _is_scalar(left, scope, depth + 1) and _is_scalar(right, scope, depth + 1)
        case ast.Call(function):
            is_method = isinstance(function, ast.Attribute) and function.attr in ("float", "int")
            is_torchs = names.dotted(function, scope).startswith("torch.")
            return last_name(function) in _DRAWS and not (is_method or is_torchs)
    return node is not None and is_number(node)


def _rearranges(index: ast.expr) -> bool:
    """Whether a subscript leaves the planes of an image whole."""
    axes = index.elts if isinstance(index, ast.Tuple) else [index]
    picks = [each for each in axes if not _keeps_axis(each)]
    if picks and (len(axes) < 2 or picks not in (axes[:1], axes[-1:])):
        return False
    return all(map(_names_channels, picks))


def _keeps_axis(axis: ast.expr) -> bool:
    match axis:
        case ast.Slice(None, None, None | ast.UnaryOp(ast.USub(), ast.Constant(1))):
            return True
        case ast.Constant(value):
            return value is None or value is ...
    return last_name(axis) == "newaxis"


def _names_channels(axis: ast.expr) -> bool:
    if isinstance(axis, ast.Slice):
        return all(_names_channels(e) for e in (axis.lower, axis.upper, axis.step) if e)
    return all(key_of(each) in range(5) for each in getattr(axis, "elts", [axis]))


def _call(call: ast.Call, scope: Scope) -> Step | None:
    function = marks.callee(call, scope)
    library = names.dotted(function, scope)
    if not library:
        is_method = isinstance(function, ast.Attribute) and function is call.func
        name = f"method.{last_name(function)}"
        if not is_method or name not in KNOWN or names.meanings(function, scope):
            return None
        assert isinstance(function, ast.Attribute)
        if is_own_attribute(function, scope.host):
            return None
        return _named(call, scope, name, function.value, call.args)
    if not call.args or isinstance(call.args[0], ast.Starred):
        return None
    owner, _, short = library.removeprefix(f"{names.OPS}.").rpartition(".")
    if owner == "operator" and library.startswith(names.OPS) and len(call.args) == 2:
        if short in _OPERATORS:
            return _operator(call, scope, _OPERATORS[short], call.args)
        symbol = _OPERATORS.get(short[1:]) if short[0] == "i" else None
        return Step(call, scope, f"{symbol}=", Role.OTHER, call.args[0]) if symbol else None
    if owner.startswith("torchvision.transforms") and owner.endswith(".functional"):
        owner = "torchvision"
    name = f"{'method' if owner == 'ndarray' else owner}.{short}"
    if name in WARPS and any(each.arg == "approximate" for each in call.keywords):
        return Step(call, scope, name, Role.AUGMENTING, call.args[0], marks.WHOLE)
    reorders = any(last_name(each).endswith(_REORDERINGS) for each in call.args[1:])
    if name not in KNOWN or (short == "cvtColor" and not reorders):
        return None
    step = _named(call, scope, name, call.args[0], call.args[1:])
    return step if owner == "ndarray" else step._replace(parts=marks.WHOLE)


def transform_step(name: str, making: ast.expr, scope: Scope) -> Step | None:
    """The step that one of torchvision's transforms or functions is, by its dotted name."""
    short = name.rpartition(".")[2]
    if not name.startswith("torchvision.transforms."):
        return None
    if short in _FLIPS:
        return Step(making, scope, short, Role.OTHER)
    if f"torchvision.{short}" not in KNOWN:
        return None
    step = _named(making, scope, f"torchvision.{short}", None, getattr(making, "args", []))
    return step._replace(label=short)


def _named(
    node: ast.expr, scope: Scope, name: str, image: ast.expr | None, others: list[ast.expr]
) -> Step:
    owner, _, short = name.partition(".")
    width, role = _WIDTHS.get(short, 0), Role.OTHER
    if name in _TAKE_A_TYPE:
        given = [*others[:1], *(k.value for k in getattr(node, "keywords", ()) if k.arg == "dtype")]
        width = _width(given[0], owner, scope) if given else 0
        is_cast = short == "astype" or (owner == "torchvision") or (given and owner == "numpy")
        role = Role.CAST if is_cast else role
    if width:
        role = Role.CAST if width > 1 else Role.NARROWING
    elif name in _ARITHMETIC:
        role = Role.ARITHMETIC
    elif name in _AUGMENTING:
        role = Role.AUGMENTING
    label = {"method": f".{short}", "torchvision": short}.get(owner, name)
    return Step(node, scope, label, role, image, width=width)


def _width(dtype: ast.expr, owner: str, scope: Scope) -> int:
    name = str(key_of(dtype) or names.dotted(dtype, scope))
    is_pythons = name in ("float", "int", "builtins.float", "builtins.int") and owner != "torch"
    return 8 if is_pythons else _WIDTHS.get(name.rpartition(".")[2], 0)
