"""Where in the user's code a rank is."""

import os
import sys
import traceback
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from types import CodeType

from codedag_lint.simulator.messages import Line, Site
from codedag_lint.tracing.user_code import is_user_file

MAX_LINES = 8
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
#: A call that passes through these alone is the user's own.
_THIN = (
    "distributed_c10d.py", "c10d_logger.py", "overrides.py", "_device.py", "typing_extensions.py",
    "warnings.py",
)  # fmt: skip
_WRAPPERS = frozenset({
    "__call__", "_call_impl", "_fn", "_wrapped_call_impl", "apply", "decorate_context", "inner",
    "inner_func", "handle_torch_function", "__torch_function__", "wrapped", "wrapper",
})  # fmt: skip
#: These make their calls in hooks, whose names would mean nothing to the user.
_HOOKED = {"fsdp": "FSDP", "tensor": "DTensor"}


def is_users(filename: str) -> bool:
    return not filename.startswith("<") and is_user_file(filename)


@lru_cache(maxsize=4096)
def _line(filename: str, code: CodeType, offset: int) -> Line:
    """Code objects of different files can be equal, so the file is part of the key."""
    row, end_row, column, end_column = next(islice(code.co_positions(), max(offset, 0) // 2, None))
    row = row or code.co_firstlineno
    return Line(os.path.abspath(filename), row, code.co_name, column, end_row, end_column)


def _name(code: CodeType) -> str:
    if code.co_name.startswith("_") and code.co_name not in ("__init__", "__exit__"):
        for folder, name in _HOOKED.items():
            if os.path.join("torch", "distributed", folder, "") in code.co_filename:
                return name
    if "<locals>" in code.co_qualname:
        return ""  # A decorator's wrapper, or a dataclass's own constructor.
    if code.co_name in ("__init__", "__post_init__"):
        return code.co_qualname.rpartition(".")[0]
    return code.co_qualname if code.co_name in ("forward", "__exit__") else code.co_name


def _site(frames: Iterable[tuple[CodeType, int]]) -> Site:
    """From the code and instruction of each frame, innermost first."""
    lines: list[Line] = []
    api, direct = "", True
    for code, offset in frames:
        filename = code.co_filename
        if is_users(filename):
            lines.append(_line(filename, code, offset))
            if len(lines) == MAX_LINES:
                break
        elif not lines and not filename.startswith(_OURS):
            direct = direct and filename.endswith(_THIN)
            if code.co_name not in _WRAPPERS and not filename.endswith("contextlib.py"):
                api = _name(code) or api
    return Site(tuple(lines), api, direct)


def here() -> Site:
    frames = traceback.walk_stack(sys._getframe())
    return _site((frame.f_code, frame.f_lasti) for frame, _ in frames)


def origin_of(error: BaseException) -> Site:
    if isinstance(error, SyntaxError) and error.filename and is_users(error.filename):
        return Site((Line(os.path.abspath(error.filename), error.lineno or 1),))
    frames, entry = [], error.__traceback__
    while entry:
        frames.append((entry.tb_frame.f_code, entry.tb_lasti))
        entry = entry.tb_next
    return _site(reversed(frames))
