"""What the source shows of a tensor: its dtype, its device, and whether it is a fresh copy."""

import ast

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.distributed.statements import path_of, words_in
from codedag_lint.analysis.distributed.trails import sources
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.memo import remembered
from codedag_lint.analysis.scopes import Scope

#: Methods and attributes whose result shares the tensor's memory.
VIEWS = frozenset({
    "T", "chunk", "data", "detach", "expand", "expand_as", "mT", "narrow", "permute", "select",
    "split", "squeeze", "t", "transpose", "unbind", "unsqueeze", "view", "view_as",
})  # fmt: skip
_CASTS = {
    "bfloat16": "bfloat16", "bool": "bool", "byte": "uint8", "double": "float64",
    "float": "float32", "half": "float16", "int": "int32", "long": "int64", "short": "int16",
}  # fmt: skip
#: Methods that copy only if they have to.
MAY_SHARE = frozenset({"contiguous", "cpu", "cuda", "flatten", "ravel", "reshape", "to", "type"})
METADATA = frozenset({
    "data_ptr", "device", "dim", "dtype", "element_size", "is_contiguous", "is_cuda", "ndim",
    "nelement", "new_empty", "new_full", "new_ones", "new_tensor", "new_zeros", "numel",
    "record_stream", "requires_grad", "shape", "size", "stride",
})  # fmt: skip
#: Methods, and functions of `torch`, whose result has memory of its own.
_COMPUTED = frozenset({
    "abs", "add", "all", "any", "argmax", "cat", "clamp", "clone", "concat", "div", "eq", "exp",
    "index_select", "isfinite", "isnan", "log", "masked_select", "matmul", "max", "mean", "min",
    "mul", "neg", "norm", "pow", "repeat", "sqrt", "square", "stack", "sub", "sum",
})  # fmt: skip
_FLOAT_MAKERS = frozenset(
    {"FloatTensor", "Tensor", "empty", "eye", "ones", "rand", "randn", "zeros"}
)
_INT_MAKERS = frozenset({"LongTensor", "randint", "randperm"})
_FROM_DATA = frozenset({"FloatTensor", "LongTensor", "Tensor", "tensor"})
_MAKERS = _FLOAT_MAKERS | _INT_MAKERS | {"arange", "full", "tensor"}
_DTYPES = frozenset({*_CASTS.values(), "int8"})
_COUNTING = ("get_rank", "get_world_size", "int", "len", "numel", "size")


def torch_function(node: ast.AST, scope: Scope) -> str:
    """`zeros` for a call of `torch.zeros`, and empty for anything that is not such a call."""
    name = names.dotted(node.func, scope) if isinstance(node, ast.Call) else ""
    return name.removeprefix("torch.") if name.startswith("torch.") else ""


def is_allocation(node: ast.expr, scope: Scope) -> bool:
    """Whether each evaluation gives a new tensor."""
    while not (function := torch_function(node, scope)):
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
            return False
        if node.func.attr in _COMPUTED or node.func.attr.startswith("new_"):
            return True
        node = node.func.value
    return function.removesuffix("_like") in _MAKERS or function in _COMPUTED


def copying(node: ast.expr, scope: Scope) -> ast.expr | None:
    """The part of an expression that certainly copies the elements of some other value."""
    while True:
        if function := torch_function(node, scope):
            assert isinstance(node, ast.Call)
            if function in _FROM_DATA and node.args:
                return node if words_in(node.args[0]) else None
            return node if function in _COMPUTED and not _keyword(node, "out") else None
        match node:
            case ast.BinOp() | ast.UnaryOp() | ast.Compare():
                return node
            case ast.Subscript(_, ast.List() | ast.Compare()):
                return node
            case ast.Subscript(inner) | ast.Attribute(inner, "data" | "T" | "mT"):
                node = inner
            case ast.Call(ast.Attribute(inner, method)):
                if method in _COMPUTED or _converts(node, inner, method, scope):
                    return node if words_in(inner) and not _is_filler(inner, scope) else None
                if not (method in VIEWS or method in MAY_SHARE or method in _CASTS):
                    return None
                node = inner
            case _:
                return None


def _is_filler(node: ast.expr, scope: Scope) -> bool:
    """A tensor made on the spot from constants, as for a warm-up or in place of a barrier."""
    while isinstance(node, ast.Call):
        if function := torch_function(node, scope):
            return function.removesuffix("_like") in _MAKERS and copying(node, scope) is None
        node = node.func.value if isinstance(node.func, ast.Attribute) else node.func
    return False


def _keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def _converts(call: ast.Call, tensor: ast.expr, method: str, scope: Scope) -> bool:
    if method in ("contiguous", "flatten", "ravel", "reshape"):
        return _is_strided(tensor, scope) and (method == "contiguous" or _is_transposed(tensor))
    if isinstance(flag := _keyword(call, "copy"), ast.Constant) and flag.value:
        return True
    if (wanted := _cast(call, method, scope)) and dtype(tensor, scope) not in ("", wanted):
        return True
    wanted = _move(call, method, scope)
    return bool(wanted) and device(tensor, scope) not in ("", wanted)


def _is_transposed(node: ast.AST | None) -> bool:
    node = node.func if isinstance(node, ast.Call) else node
    return isinstance(node, ast.Attribute) and node.attr in ("T", "mT", "t", "transpose", "permute")


def _is_strided(node: ast.AST | None, scope: Scope) -> bool:
    """Transposed, or a column or every nth element of something."""
    if isinstance(node, ast.Name):
        bindings = definitions(node, scope)
        node = bindings[0].value if len(bindings) == 1 and not bindings[0].indices else None
    match node:
        case ast.Subscript(_, ast.Slice(_, _, ast.Constant(int() as step))):
            return step > 1
        case ast.Subscript(_, ast.Tuple([ast.Slice(None, None), ast.Constant(int())])):
            return True
        case ast.Subscript(_, ast.Tuple([ast.Slice(None, None), ast.Slice(lower, upper)])):
            return bool(lower or upper)
    return _is_transposed(node)


def _cast(call: ast.Call, method: str, scope: Scope) -> str:
    """The dtype that a method call or the `dtype` of a function asks for."""
    if method in _CASTS:
        return _CASTS[method]
    given = [*call.args] if method in ("to", "type") else []
    given += [each.value for each in call.keywords if each.arg == "dtype"]
    named = [names.dotted(each, scope).removeprefix("torch.") for each in given]
    return next((_CASTS.get(e, e) for e in named if e in _CASTS or e in _DTYPES), "")


def _move(call: ast.Call, method: str, scope: Scope) -> str:
    if method in ("cpu", "cuda"):
        return method
    given = _keyword(call, "device") or (call.args[0] if method == "to" and call.args else None)
    if given is None:
        return ""
    words = [words_in(spot.node) for spot in sources(given, scope)]
    if any("cuda" in each or "local_rank" in each for each in words):
        return "cuda"
    return "cpu" if all("cpu" in each.split() for each in words) else ""


def _agreed(answers: list[str]) -> str:
    return answers[0] if len(set(answers)) == 1 else ""


@remembered("")
def dtype(node: ast.expr, scope: Scope) -> str:
    """The dtype of a tensor, or of the tensor that a number would make. Empty if unknown."""
    return _agreed([_dtype(spot.node, spot.scope) for spot in sources(node, scope)])


def _dtype(node: ast.AST, scope: Scope) -> str:
    match node:
        case ast.Constant(value):
            return {bool: "bool", int: "int64", float: "float32"}.get(type(value), "")
        case ast.Compare():
            return "bool"
        case ast.arg(name, annotation):
            counts = name in ("rank", "world_size") or path_of(annotation) == "int"
            return "int64" if counts else ""
        case ast.AugAssign(ast.Name() as target):
            # `+=` keeps a tensor's dtype, and makes a number into whatever is added to it.
            first = [e for e in definitions(target, scope) if isinstance(e.value, ast.expr)]
            if all(isinstance(each.value, ast.Call) for each in first):
                return _agreed([_dtype(e.value, e.scope) for e in first if e.value])
            return dtype(node.value, scope)
        case ast.List(elements) | ast.Tuple(elements):
            return _promoted([dtype(each, scope) for each in elements])
        case ast.BinOp(left, operator, right):
            kind = _promoted([dtype(left, scope), dtype(right, scope)])
            return "float32" if isinstance(operator, ast.Div) and kind == "int64" else kind
        case ast.Call(function, arguments):
            maker, method = torch_function(node, scope), trees.last_name(function)
            if isinstance(function, ast.Name) and not maker:
                return "int64" if method in _COUNTING else "float32" * (method == "float")
            if (cast := _cast(node, method, scope)) or _keyword(node, "dtype"):
                return cast
            if method in ("argmax", "bincount", *_COUNTING) or maker in _INT_MAKERS:
                return "int64"
            if maker in _FLOAT_MAKERS:
                return "" if "set_default" in scope.module.source.text else "float32"
            if maker in ("tensor", "arange", "full") and arguments:
                return dtype(arguments[-1], scope)
            if maker or not isinstance(function, ast.Attribute):
                return ""
            if method == "eq":
                return "bool"
            kept = method in VIEWS or method in ("clone", "cpu", "cuda", "item", "mean", "sum")
            kept |= method == "to" and bool(_move(node, method, scope)) and len(arguments) < 2
            kind = dtype(function.value, scope) if kept else ""
            return "int64" if method == "sum" and kind == "bool" else kind
    return ""


def _promoted(kinds: list[str]) -> str:
    if set(kinds) == {"int64", "float32"}:
        return "float32"
    return _agreed(kinds)


@remembered("")
def device(node: ast.expr, scope: Scope) -> str:
    """`cpu`, `cuda`, or empty if unknown."""
    return _agreed([_device(spot.node, spot.scope) for spot in sources(node, scope)])


def _device(node: ast.AST, scope: Scope) -> str:
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        first = [e for e in definitions(node.target, scope) if not isinstance(e.value, ast.stmt)]
        return _agreed([_device(each.value or each.node, each.scope) for each in first])
    if not isinstance(node, ast.Call):
        return ""
    method = trees.last_name(node.func)
    if method in ("cpu", "cuda", "to") or any(k.arg in ("device", None) for k in node.keywords):
        return _move(node, method, scope)
    if maker := torch_function(node, scope):
        of_tensor = maker == "tensor" and not (node.args and dtype(node.args[0], scope))
        changed = "set_default" in scope.module.source.text
        return "cpu" if maker in _MAKERS and not of_tensor and not changed else ""
    if isinstance(node.func, ast.Attribute) and (method in VIEWS or method in _CASTS):
        return device(node.func.value, scope)
    return ""
