"""Finds the function that an operation stands for, as the program has left it.

It is looked up at each call, because programs patch these modules. A patch made by the migration
API is seen through. Any other replacement is what the program means, so no kernel may run for it.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from ._namespaces import CLASSES

Function = Callable[..., Any]

#: Packages whose wrappers a library puts around its own functions.
_WRAPPERS = {"scipy": ("uarray",), "librosa": ("decorator", "joblib")}
#: A second place where a module's functions can be found.
_HOMES = {"cv2": "_native", "numpy": "_core", "librosa": "core"}


def is_own(function: Any, source: str) -> bool:
    """Whether its code is the library's. Names prove nothing, since wrappers copy them."""
    library, name = source.partition(".")[0], source.rpartition(".")[2]
    function = function.__func__ if type(function) is MethodType else function
    if type(function) is BuiltinFunctionType:
        return bool(function.__name__ == name)
    if type(function).__name__ in ("function", "cython_function_or_method"):
        module = function.__globals__.get("__name__", "")
    else:
        module = (function if issubclass(type(function), type) else type(function)).__module__
    return module.partition(".")[0] in (library, *_WRAPPERS.get(library, ()))


def has_hooks(transform: Any) -> bool:
    """Whether calling a torch module runs anything besides its `forward`."""
    everywhere, own = vars(sys.modules["torch.nn.modules.module"]), vars(transform)
    names = ("_forward_hooks", "_forward_pre_hooks")
    return any(everywhere.get(f"_global{name}") or own.get(name) for name in names)


def is_intact(transform: Any) -> bool:
    """Whether a transform of torchvision's is as the library made it."""
    names = ("__call__", "forward", "transform")
    methods = [getattr(transform, name) for name in names if hasattr(transform, name)]
    is_unchanged = all(is_own(each, "torchvision.") or is_own(each, "torch.") for each in methods)
    return is_unchanged and not has_hooks(transform)


def _is_marked(function: Any) -> bool:
    return getattr(function, "__codedag_patch__", False) is True


def _unpatched(function: Any) -> Any:
    while _is_marked(function):
        inner = function.__wrapped__
        # `functools.wraps` copies the mark onto a program's own wrapper around a patch.
        is_copy = type(function) is FunctionType and _is_marked(inner)
        if is_copy and function.__code__ is not getattr(inner, "__code__", None):
            break
        function = inner
    return function


def _held_by(function: Any) -> Iterator[Any]:
    """The places where a replacement usually keeps the function that it replaced."""
    yield getattr(function, "__wrapped__", None)
    if type(function) is FunctionType:
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                yield cell.cell_contents
        yield from list(function.__globals__.values())


class Original:
    def __init__(self, source: str) -> None:
        self._source = source
        self._owner, _, self._name = source.rpartition(".")
        self._is_method = self._owner in CLASSES
        self._seen: tuple[Any, tuple[Function, bool]] | None = None
        self._own: Function | None = None
        self._thread = threading.local()

    def find(self) -> tuple[Function, bool]:
        """The function to call, and whether it is the library's own."""
        found = self._look_up()
        seen = self._seen
        if seen is None or seen[0] is not found:
            seen = self._seen = found, self._examine(found)
        if seen[1][1] or not getattr(self._thread, "in_replacement", False):
            return seen[1]
        # The replacement has called `ops`, by which it can only mean the function it replaced.
        return self._own or self._recover(_unpatched(found)), True

    def as_written(self, /, *args: Any, **kwargs: Any) -> Any:
        """The call, in steps that `torch.compile` can follow."""
        if self._is_method:
            return getattr(args[0], self._name)(*args[1:], **kwargs)
        return self._look_up()(*args, **kwargs)

    def _look_up(self) -> Any:
        if self._owner == "PIL.Image.Image":
            owner = getattr(sys.modules.get("PIL.Image"), "Image", None)
            return getattr(owner, self._name, None)
        if self._is_method:
            return None  # The methods of a built-in type cannot be replaced.
        try:
            return getattr(sys.modules[self._owner], self._name)
        except (KeyError, AttributeError):
            # This also waits for an import that another thread has begun.
            return getattr(import_module(self._owner), self._name)

    def _examine(self, found: Any) -> tuple[Function, bool]:
        function = _unpatched(found)
        called = self._method if self._is_method else function
        if function is None and self._is_method:
            return called, True
        if is_own(function, self._source):
            self._own = function
            return called, True

        def replacement(*args: Any, **kwargs: Any) -> Any:
            self._thread.in_replacement = True
            try:
                return called(*args, **kwargs)
            finally:
                self._thread.in_replacement = False

        return replacement, False

    def _method(self, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(receiver, self._name)
        if type(method) is MethodType and _is_marked(method.__func__):
            return _unpatched(method.__func__)(receiver, *args, **kwargs)
        return method(*args, **kwargs)

    def _recover(self, replacement: Any) -> Function:
        home = getattr(sys.modules.get(self._owner), _HOMES.get(self._owner, ""), None)
        held = (each for each in _held_by(replacement) if callable(each))
        named = (each for each in held if getattr(each, "__name__", "") == self._name)
        for candidate in (getattr(home, self._name, None), *named):
            function: Function = _unpatched(candidate)
            if is_own(function, self._source):
                self._own = function
                return function
        raise RuntimeError(
            f"{self._source} was replaced by a function that calls `ops` for it, and the library's "
            "own function cannot be found. In the replacement, call the function that it replaced."
        )
