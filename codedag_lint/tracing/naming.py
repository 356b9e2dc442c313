"""Names a callable as the operation tables do, whatever the user has called it."""

import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial
from itertools import takewhile
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any

from codedag_lint.catalog.operations import all_operations
from codedag_lint.tracing.arrays import KINDS
from codedag_lint.tracing.members import inherited, lazy_member, members_of
from codedag_lint.tracing.user_code import is_user_file

#: The types of other functions, which have a name of their own.
_FUNCTIONS = frozenset(
    (
        *("ufunc", "_ArrayFunctionDispatcher", "_lru_cache_wrapper", "_Function"),
        *("cython_function_or_method", "fused_cython_function", "wrapper_descriptor"),
    )
)
#: Where functions are found that do not say so themselves.
_HOMES = ("cv2", "numpy", "numpy.random", "torch", "scipy.special", "torch.special")
_RENAMED = {"torch._C.TensorBase": "torch.Tensor", "torch._C._TensorBase": "torch.Tensor"}
#: These only pass arrays around, or ask about them.
_PASSIVE = frozenset(("builtins", "collections", "itertools", "functools", "typing", "queue"))
#: These return nothing, and write into their first array.
_MUTATORS = frozenset(
    (
        *("fill", "sort", "partition", "put", "putmask", "place", "copyto", "shuffle", "resize"),
        *("fill_diagonal", "put_along_axis", "at", "setfield", "paste", "thumbnail", "putalpha"),
        *("putdata", "putpixel", "putpalette", "alpha_composite", "randn", "randu"),
    )
)
#: With the same dtype and device, their result shares its input's memory without saying so.
_SHARING = frozenset(
    ("torch.from_numpy", "torch.as_tensor", "torch.asarray", "torch.Tensor.detach")
)


@dataclass(slots=True)
class Callee:
    name: str
    #: Whether only a new array makes a call of it worth recording.
    passive: bool = False
    #: Whether it writes into its first array, if it returns nothing.
    mutates: bool = False
    #: Whether it has written into an input, if it returns one.
    fills: bool = False
    shares: bool = False
    #: Whether it refuses an array that has a weak reference.
    shy: bool = False
    #: Whether it works on arrays that it holds, as an optimizer does.
    holds: bool = False
    #: Whether it is called on an object that is its first argument.
    bound: bool = False


def unwrap(function: Any) -> Any:
    """Sees through `partial` and the stand-ins of a plan."""
    while True:
        kind = type(function)
        if kind is partial:
            function = function.func
        elif "__codedag_patch__" in vars(kind):
            function = function.__wrapped__
        else:
            return function


def receiver_of(function: Any) -> Any:
    return function.__self__ if type(function) in (MethodType, BuiltinFunctionType) else function


def identity(function: Any) -> object:
    """What its name depends on. Unlike the callable, this keeps no array alive."""
    kind = type(function)
    if kind is FunctionType:
        return id(function.__code__), function.__qualname__
    if kind is BuiltinFunctionType:
        owner = function.__self__
        if owner is None or type(owner) is ModuleType:
            return function
        return type(owner) if KINDS[type(owner)] else _tag(owner), function.__name__
    if kind is MethodType:
        return _tag(function.__self__), identity(unwrap(function.__func__))
    return _tag(function)


def _tag(value: Any) -> object:
    kind = type(value)
    if kind is MethodDescriptorType or issubclass(kind, type):
        return id(value), value.__name__
    return (kind, value.__name__) if kind.__name__ in _FUNCTIONS else kind


def is_user_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    filename = members_of(module).get("__file__")
    if isinstance(filename, str):
        return filename.endswith(".py") and is_user_file(filename)
    return kind.__module__ == "__main__" or (module is None and not kind.__flags__ & 1 << 8)


def python_function(function: Any) -> Any:
    """The function of Python's that a call runs, under any decorators, or None."""
    if type(function) is MethodType:
        function = unwrap(function.__func__)
    elif type(function) is not FunctionType:
        function = inherited(type(function), "__call__")[1]
    for _ in range(16):
        if type(function) is not FunctionType:
            return None
        inner = vars(function).get("__wrapped__")
        if inner is None or is_user_file(function.__code__.co_filename):
            break
        function = inner
    return function


@cache
def _tables() -> tuple[dict[str, list[str]], list[str]]:
    """The modules that have each function, and those whose every function is listed."""
    owners = defaultdict(list)
    for source in all_operations():
        owner, _, name = source.rpartition(".")
        owners[name].append(owner)
    return dict(owners), owners["*"]


def _has(owner: str, name: str, value: Any, library: str) -> bool:
    module = sys.modules.get(owner)
    members = members_of(module)
    if module and name not in members and owner.startswith(library):
        return unwrap(lazy_member(module, name)) is value
    return members.get(name) is value


def _public_name(value: Any, name: str, module: str) -> str | None:
    """The shortest dotted name that leads to the value."""
    parts = module.split(".")
    prefixes = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
    owner = next((each for each in (*prefixes, *_HOMES) if _has(each, name, value, parts[0])), None)
    return owner and f"{owner}.{name}"


def class_name(kind: type) -> str:
    own = f"{kind.__module__}.{kind.__qualname__}"
    return _RENAMED.get(own) or _public_name(kind, kind.__name__, kind.__module__) or own


def _function_name(function: Any, spelled: str) -> str | None:
    """Of several names for one function, the nearest to the spelling is the one a plan reaches."""
    own = getattr(function, "__name__", "")
    module = getattr(function, "__module__", None) or "?"
    owners, wildcards = _tables()
    library, names = module.partition(".")[0], (spelled.rpartition(".")[2], own)
    found = [
        f"{owner}.{name}"
        for name in names
        for owner in owners.get(name, ())
        if _has(owner, name, function, library)
    ]
    for owner in () if found else wildcards:
        members = list(members_of(sys.modules.get(owner)).items())
        listed = [f"{owner}.{name}" for name, value in members if value is function]
        found += listed
    if not found or library == "torch":
        found += filter(None, (_public_name(function, name, module) for name in names))
    return max(found, key=lambda name: _common_ending(name, spelled), default=None)


def _common_ending(one: str, other: str) -> int:
    pairs = zip(reversed(one.split(".")), reversed(other.split(".")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _name(function: Any, spelled: str) -> tuple[str, bool]:
    """The name, and whether the receiver is the first argument."""
    kind = type(function)
    if issubclass(kind, type):
        return _function_name(function, spelled) or class_name(function), False
    if kind is MethodDescriptorType:
        return f"{class_name(function.__objclass__)}.{function.__name__}", False
    if kind not in (FunctionType, BuiltinFunctionType, MethodType) and (
        kind.__name__ not in _FUNCTIONS
    ):
        if kind.__module__.startswith("numba.") and hasattr(function, "__name__"):
            return function.__name__, False
        owner, call = inherited(kind, "__call__")
        is_own = type(call) is FunctionType and is_user_file(call.__code__.co_filename)
        owner = owner if is_own else next(e for e in kind.__mro__ if not is_user_class(e))
        return f"{class_name(owner)}.__call__", True
    module = getattr(function, "__module__", None) or ""
    if kind is FunctionType and function.__code__.co_filename.endswith("_dispatch.py"):
        root = function.__globals__["__package__"]
        if "__codedag_ops__" in members_of(sys.modules.get(root)):
            return f"ops{module.removeprefix(root)}.{function.__qualname__}", False
    if name := _function_name(function, spelled):
        return name, False
    own, receiver = getattr(function, "__name__", "?"), receiver_of(function)
    if receiver is function or receiver is None or issubclass(type(receiver), ModuleType):
        qualified = getattr(function, "__qualname__", own)
        home: Any = members_of(sys.modules.get(module)).get(qualified.rpartition(".")[0])
        is_method = issubclass(type(home), type)
        name = f"{class_name(home)}.{own}" if is_method else f"{module}.{qualified}"
        return name.lstrip("."), False
    if issubclass(type(receiver), type):
        return f"{class_name(receiver)}.{own}", False
    if type(receiver).__name__ == "ufunc":
        return f"{_name(receiver, spelled.rpartition('.')[0])[0]}.{own}", False
    # Through `super()`, the receiver's own class may have another method of this name.
    is_native = kind is BuiltinFunctionType
    for owner in type(receiver).__mro__:
        found = unwrap(vars(owner).get(own))
        if type(found) is MethodDescriptorType if is_native else found is unwrap(function.__func__):
            return f"{class_name(owner)}.{own}", True
    return f"{class_name(inherited(type(receiver), own)[0])}.{own}", True


def callee_of(function: Any, spelled: str) -> Callee:
    """`spelled` is the dotted name that the source has for it, or its end."""
    name, bound = _name(function, spelled)
    library, last = name.partition(".")[0], name.rpartition(".")[2]
    in_place = library == "torch" and last.endswith("_") and not last.endswith("__")
    spec = all_operations().get(name)
    is_ufunc = type(function).__name__ == "ufunc"
    return Callee(
        name,
        passive=library in _PASSIVE,
        mutates=last in _MUTATORS and library in ("numpy", "PIL", "cv2", "random"),
        fills=in_place
        or is_ufunc
        or library == "cv2"
        or bool(spec and spec.writes and not spec.aliases),
        shares=name in _SHARING,
        shy=name in ("numpy.ndarray.resize", "torch.utils.swap_tensors"),
        holds=name.startswith("torch.optim.") and last == "step" and "scheduler" not in name,
        bound=bound,
    )
