"""What one call does to a tiny error in its argument: makes a whole one, or passes it on.

A call that is known to do neither may do either.
"""

import ast
import re

from codedag_lint.analysis import names
from codedag_lint.analysis.arrays.elements import FLOAT, INTEGER, element, of_dtype
from codedag_lint.analysis.arrays.kinds import kind
from codedag_lint.analysis.arrays.matching import Operation, match
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot, key_of
from codedag_lint.analysis.trees import last_name

#: Functions and methods of any library that round, compare or select.
_DISCRETE = frozenset({
    "int", "long", "short", "byte", "char", "bool", "round", "rint", "around", "floor",
    "ceil", "trunc", "fix", "sign", "argmax", "argmin", "argsort", "argwhere",
    "argpartition", "nanargmax", "nanargmin", "topk", "nonzero", "flatnonzero", "count_nonzero",
    "unique", "digitize", "bucketize", "searchsorted", "histogram", "calcHist", "minMaxLoc",
    "compare", "eq", "ne", "gt", "ge", "lt", "le", "equal", "not_equal", "greater", "less",
    "greater_equal", "less_equal", "array_equal", "img_as_ubyte", "img_as_uint", "to_pil_image",
    "save_image", "imsave", "LongTensor", "IntTensor", "ByteTensor", "BoolTensor", "any", "all",
    "isin", "countNonZero", "findNonZero", "modf", "divmod", "require", "copyto", "bincount",
    "mod", "fmod", "remainder", "floor_divide", "frac", "heaviside", "signbit", "threshold",
    "histogram2d", "histogramdd", "histc", "logical_not",
})  # fmt: skip
#: Those whose result changes little when an argument does, beyond the rows of the tables.
_SMOOTH = frozenset({
    "from_numpy", "tensor", "as_tensor", "Tensor", "FloatTensor", "DoubleTensor", "numpy", "cpu",
    "cuda", "pin_memory", "detach", "clone", "contiguous", "float", "double", "item", "tolist",
    "requires_grad", "backward", "copy", "deepcopy", "list", "tuple", "items", "values", "keys",
    "get", "pop", "append", "cat", "stack", "concat", "concatenate", "hstack", "vstack",
    "column_stack", "split", "chunk", "unbind", "array_split", "permute", "transpose",
    "t", "movedim", "rollaxis", "view", "view_as", "reshape", "flatten", "squeeze", "unsqueeze",
    "expand", "expand_as", "broadcast_to", "atleast_1d", "atleast_2d", "atleast_3d", "repeat",
    "repeat_interleave", "tile", "roll", "flip", "narrow", "unfold", "frame",
    "pad_sequence", "fftshift", "ifftshift", "asfortranarray", "real", "imag", "conj",
    "add", "sub", "mul", "div", "neg", "pow", "abs", "fabs", "sqrt", "square", "hypot", "magnitude",
    "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tanh", "sigmoid", "softmax",
    "relu", "clamp", "clip", "clamp_min", "maximum", "minimum", "max", "min", "amax", "amin",
    "sum", "cumsum", "mean", "nanmean", "average", "std", "var", "norm", "normalize", "percentile",
    "quantile", "ptp", "diff", "gradient", "dot", "matmul", "mm", "bmm", "einsum", "outer",
    "tensordot", "convolve", "conv1d", "conv2d", "interpolate", "avg_pool2d", "mse_loss", "l1_loss",
    "fft", "ifft", "rfft", "irfft", "dct", "stft", "istft",
    "DataLoader", "TensorDataset", "Subset", "ConcatDataset", "random_split",
    "save", "savez", "savez_compressed", "savetxt", "tofile", "tobytes",
})  # fmt: skip
_LIBRARIES = (
    "numpy.", "torch.", "cv2.", "librosa.", "math.", "copy.", "builtins.", "scipy.fft.",
    "scipy.signal.", f"{names.OPS}.",
)  # fmt: skip
NOT_THE_VALUES = frozenset({
    "shape", "dtype", "ndim", "size", "device", "dim", "numel", "nbytes", "flags", "strides",
    "len", "isinstance", "is_tensor", "type", "print", "str", "repr", "zeros_like", "ones_like",
    "empty_like", "rand_like", "randn_like", "width", "height", "format",
})  # fmt: skip
#: A step of these types is far more than a close result may be out by.
_HALVES = ("float16", "bfloat16", "half", "f2")
_INTEGER_TYPE = re.compile(r"u?(int(\d+|c|p)?|byte|short|long|longlong)")
_INTEGER_DEPTH = re.compile(r"cv2\.CV_\d+[US].*")
_DEVICE = re.compile("dev|cuda|cpu|gpu|mps|rank", re.IGNORECASE)


def _name(call: ast.Call, scope: Scope) -> str:
    """Without the underscore of torch's in-place forms."""
    name = names.dotted(call.func, scope).rpartition(".")[2] or last_name(call.func)
    return name.removesuffix("_")


def _keywords(call: ast.Call) -> set[str | None]:
    return {keyword.arg for keyword in call.keywords}


def is_discrete(call: ast.Call, scope: Scope) -> bool:
    operation, name = match(call, scope), _name(call, scope)
    if name in NOT_THE_VALUES and name != "type":
        return False
    depth = operation and operation.arguments.get("ddepth")
    if (
        name in _DISCRETE
        or name in _HALVES
        or _INTEGER_TYPE.fullmatch(name)
        or _keywords(call) & {"casting", "rounding_mode", "fmt"}
        or (name in ("max", "min") and _gives_indices(call, scope))
        or (name == "where" and len(call.args) == 1)
        or (operation and operation.spec.discrete)
        or (depth and _INTEGER_DEPTH.fullmatch(names.dotted(depth, scope)))
    ):
        return True
    dtypes = [keyword.value for keyword in call.keywords if keyword.arg == "dtype"]
    if operation and "dtype" in operation.arguments:
        dtypes.append(operation.arguments["dtype"])
    if name in ("to", "type", "view"):
        given = [*call.args, *dtypes]
        return any(of_dtype(each, scope) == INTEGER or _is_half(each) for each in given)
    # A type that cannot be worked out may well be an integer, as in `.astype(original.dtype)`.
    return any(of_dtype(each, scope) != FLOAT or _is_half(each) for each in dtypes)


def _is_half(dtype: ast.expr) -> bool:
    return (key_of(dtype) or last_name(dtype)) in _HALVES


def _gives_indices(call: ast.Call, scope: Scope) -> bool:
    """Along a dimension, torch's `max` and `min` also say where the value is. NumPy's do not."""
    if library := names.dotted(call.func, scope):
        has_dimension = "dim" in _keywords(call) or len(call.args) > 1
        return library.startswith("torch.") and has_dimension
    if "dim" in _keywords(call):
        return True
    receiver = getattr(call.func, "value", None)
    return receiver is not None and bool(call.args) and not kind(Spot(receiver, scope))


def is_smooth(call: ast.Call, spot: Spot) -> bool:
    """For a call that is not discrete, and that has the spot as an argument or as its receiver."""
    node, scope, _ = spot
    name, library = _name(call, scope), names.dotted(call.func, scope)
    is_receiver = isinstance(call.func, ast.Attribute) and call.func.value is node
    if is_receiver and name in ("to", "type"):
        targets = [*call.args[:1], *(each.value for each in call.keywords if each.arg == "dtype")]
        return all(of_dtype(each, scope) == FLOAT or _names_device(each) for each in targets)
    if name in NOT_THE_VALUES:
        return True
    if not (is_receiver or library.startswith(_LIBRARIES)):
        return False
    if operation := match(call, scope):
        return _is_operand(operation, spot)
    return name in _SMOOTH and "out" not in _keywords(call)


def _names_device(node: ast.expr) -> bool:
    text = ast.unparse(node)
    return not text.endswith("dtype") and (text.isdecimal() or _DEVICE.search(text) is not None)


def _is_operand(operation: Operation, spot: Spot) -> bool:
    """Any other argument, such as the value to pad with, is cast to the operand's type."""
    operands = [node for node, _ in operation.inputs]
    if not operands or spot.node is operands[0]:
        return bool(operands) or not (operation.creates or operation.spec.remembers)
    if element(Spot(operands[0], spot.scope)) == FLOAT:
        return True
    # OpenCV wants two arrays of one type, but rounds a number to the array's.
    is_opencv = operation.spec.source.startswith("cv2.")
    return spot.node in operands and (not is_opencv or bool(kind(spot)))
