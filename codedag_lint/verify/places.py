"""Where in the user's program the current thread is."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from operator import index
from types import FrameType

from codedag_lint.migration.frames import file_of
from codedag_lint.tracing.user_code import is_user_file
from codedag_lint.verify.values import is_a

#: A file's real path and a row.
Line = tuple[str, int]

_real_path = cache(os.path.realpath)


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def user_line() -> Line:
    """That of the innermost user code, if there is any."""
    for frame in _frames():
        if is_user_file(filename := file_of(frame)):
            return _real_path(filename), frame.f_lineno
    return "", 0


def dataset_index() -> int | None:
    """The index that the innermost Dataset on the stack was asked for."""
    for frame in _frames():
        code = frame.f_code
        if code.co_name == "__getitem__" and code.co_argcount == 2:
            asked = frame.f_locals.get(code.co_varnames[1])
            return index(asked) if type(asked) is int or is_a(asked, "numpy", "integer") else None  # type: ignore[arg-type]
    return None


def loader_worker() -> int | None:
    ask = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    worker = ask and ask()
    return worker.id if worker else None
