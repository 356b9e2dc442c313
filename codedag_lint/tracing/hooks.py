"""The few places in Python and in libraries that are wrapped while a program is traced."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import update_wrapper
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, NamedTuple

from codedag_lint.tracing import swapping
from codedag_lint.tracing.members import stored_attribute

Function = Callable[..., Any]

_PACKAGE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
_TRACING = os.path.join(os.path.dirname(__file__), "")


class Hook(NamedTuple):
    module: str
    #: A class in the module, or nothing for the module itself.
    owner: str
    name: str
    #: Is called with the original and the arguments.
    around: Function


def hide_own_frames(error: BaseException) -> None:
    """Takes the tracer's frames off the front of a traceback. A bare `raise` adds none."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith(_TRACING):
        entry = entry.tb_next
    error.__traceback__ = entry


def _wrapper(original: Function, around: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return around(original, *args, **kwargs)
        except BaseException as error:
            hide_own_frames(error)
            raise

    return update_wrapper(wrapper, original)


class Hooks:
    """Applies each hook once its library is loaded, and probes the modules that are imported."""

    def __init__(self, hooks: Iterable[Hook], wanted: Callable[[str, str], bool]) -> None:
        self._waiting = list(hooks)
        self._wanted = wanted
        self._applied: list[tuple[Any, str, Any, Function]] = []
        self._apply(SourceFileLoader, "get_code", self._get_code)
        self.catch_up()

    def _get_code(self, original: Function, loader: SourceFileLoader, fullname: str) -> Any:
        # A library goes on to import more after each module that is waited for.
        self.catch_up()
        code = original(loader, fullname)
        if code is None or not self._applied or code.co_filename.startswith(_PACKAGE):
            return code
        if not self._wanted(code.co_filename, fullname or loader.name):
            return code
        return swapping.probed_module(code, loader.get_data(loader.path))

    def catch_up(self) -> None:
        for hook in [each for each in self._waiting if each.module in sys.modules]:
            module = sys.modules[hook.module]
            owner = stored_attribute(module, hook.owner) if hook.owner else module
            if owner is not None and hook.name in vars(owner) and hook in self._waiting:
                self._waiting.remove(hook)
                self._apply(owner, hook.name, hook.around)

    def _apply(self, owner: Any, name: str, around: Function) -> None:
        wrapper = _wrapper(getattr(owner, name), around)
        self._applied.append((owner, name, vars(owner).get(name), wrapper))
        setattr(owner, name, wrapper)

    def remove(self) -> None:
        """One that the program has wrapped in turn stays, and only passes calls on."""
        self._waiting = []
        while self._applied:
            owner, name, before, wrapper = self._applied.pop()
            if vars(owner).get(name) is not wrapper:
                continue
            if before is None:
                delattr(owner, name)
            else:
                setattr(owner, name, before)


def _first_as_written(original: Function, function: Any, *args: Any, **kwargs: Any) -> Any:
    swapping.hand_to_compiler(function)
    return original(function, *args, **kwargs)


def _second_as_written(original: Function, owner: Any, *args: Any, **kwargs: Any) -> Any:
    swapping.hand_to_compiler(args[0] if args else kwargs.get("fn"))
    return original(owner, *args, **kwargs)


def _skip_probes(original: Function, code: Any, *args: Any, **kwargs: Any) -> Any:
    """A probed frame that torch.compile comes across runs as it is, and so do the probes."""
    if type(code) is CodeType and (
        swapping.is_probed(code) or code.co_filename.startswith(_TRACING)
    ):
        return True
    return original(code, *args, **kwargs)


#: numba and torch.compile read bytecode. Each function gets its own back as they come to it.
COMPILERS = (
    Hook("numba.core.bytecode", "", "get_code_object", _first_as_written),
    Hook("torch._dynamo.eval_frame", "_TorchDynamoContext", "__call__", _second_as_written),
    Hook(
        "torch._dynamo.variables.functions", "UserFunctionVariable", "__init__", _second_as_written
    ),
    Hook("torch._dynamo.trace_rules", "", "check", _skip_probes),
)
