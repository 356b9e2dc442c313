"""Work that a program sends to other processes by other ways than `multiprocessing`'s own."""

import linecache
import os
import sys
from contextlib import suppress
from types import CodeType, FrameType, FunctionType
from typing import Any

from codedag_lint.tracing import recorder as recording
from codedag_lint.tracing import swapping
from codedag_lint.tracing.hooks import Function, Hook
from codedag_lint.tracing.user_code import is_user_file

#: joblib had its own copy before 1.6.
_PICKLERS = ("cloudpickle.cloudpickle", "joblib.externals.cloudpickle.cloudpickle")
_LAUNCHERS = ("python", "torchrun", "accelerate", "deepspeed")


def _sent(original: Function, *args: Any) -> Any:
    """A function of the script is pickled with its code, which must be that without probes."""
    return tuple(swapping.as_written(e) if type(e) is CodeType else e for e in original(*args))


def _received(original: Function, *args: Any) -> Any:
    function = original(*args)
    if recording.current and type(function) is FunctionType:
        # Its code has lost the name of its file.
        filename = function.__globals__.get("__file__")
        if isinstance(filename, str) and is_user_file(filename):
            swapping.swap(function, filename, linecache.getlines(filename))
    return function


def _program(command: Any) -> str:
    if isinstance(command, list | tuple):
        return os.path.basename(os.fsdecode(command[0]))
    return os.path.basename(os.fsdecode(command).split()[0])


def _started(original: Function, process: Any, *args: Any, **kwargs: Any) -> Any:
    """Says so if the user's own code starts another Python."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__") == "subprocess":
        frame = frame.f_back
    if (recorder := recording.current) and frame and is_user_file(frame.f_code.co_filename):
        with suppress(TypeError, LookupError):
            program = _program(args[0] if args else kwargs["args"])
            if program.startswith(_LAUNCHERS) or program.endswith(".py"):
                recorder.note(
                    f"{frame.f_code.co_filename}:{frame.f_lineno} starts `{program}`, whose work "
                    "is not in the trace. Trace that program by itself."
                )
    return original(process, *args, **kwargs)


SHIPPERS = (
    *(Hook(module, "Pickler", "_function_getnewargs", _sent) for module in _PICKLERS),
    *(Hook(module, "", "_make_function", _received) for module in _PICKLERS),
    Hook("subprocess", "Popen", "__init__", _started),
)
