"""What a module gives when code reads a patched name: the redirect, or the original."""

import dis
import sys
from functools import lru_cache
from itertools import pairwise
from time import monotonic
from types import CodeType, FrameType, ModuleType
from typing import Any

from codedag_lint.migration.redirect import Leg, Redirect, unwrapped
from codedag_lint.ops import _stats
from codedag_lint.tracing.user_code import (
    GENERATED,
    is_generated_by_user,
    is_on_path,
    is_user_file,
)

_CALLS = frozenset(
    dis.opmap[name]
    for name in ("PRECALL", "CALL", "CALL_KW", "CALL_FUNCTION_EX")
    if name in dis.opmap
)
_READS = ("LOAD_ATTR", "LOAD_METHOD")
_UNSEEN = (None, None, None)
_caller = sys._getframe


def _is_users_read(frame: FrameType) -> bool:
    code = frame.f_code
    if not is_user_file(code.co_filename):
        return False
    # A C function that the user calls asks from the user's frame, as do torch.compile's guards.
    if code.co_code[frame.f_lasti] in _CALLS and "getattr" not in code.co_names:
        return False
    return code.co_filename != GENERATED or is_generated_by_user(frame)


@lru_cache(maxsize=256)
def _callees(code: CodeType) -> frozenset[int]:
    """The offsets of the reads such as `cv2.flip` in `cv2.flip(image, 1)`.

    A call starts where its function does, and a read that another follows is not the function.
    """
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    starts = {s.offset: s.positions[::2] for s in steps if s.positions and None not in s.positions}
    calls = {starts.get(each.offset) for each in steps if each.opcode in _CALLS} - {None}
    return frozenset(
        read.offset
        for read, after in pairwise(steps)
        if read.opname in _READS and after.opname not in _READS and starts.get(read.offset) in calls
    )


def _answer(redirect: Redirect, frame: FrameType) -> tuple[CodeType, Any, Leg | None]:
    """With the first leg, if this read is about to be called and that leg has no device."""
    code = frame.f_code
    if not _is_users_read(frame):
        return code, redirect.__wrapped__, None
    leg = next(iter(redirect._legs_from(frame)), None)
    is_shortcut = leg and leg.refusal and frame.f_lasti in _callees(code)
    return code, redirect, leg if is_shortcut else None


def attribute(namespace: dict[str, Any], name: str, redirect: Redirect) -> property:
    """For the class of the module whose globals are `namespace`."""
    original, latest = redirect.__wrapped__, redirect._reads

    def read(_module: ModuleType) -> Any:
        # A module that loads lazily may not store the name at all.
        value = namespace.get(name, original)
        if value is not original and value is not redirect:
            return value
        try:
            frame = _caller(1)
        except ValueError:  # C code has no frame.
            return original
        code, chosen, leg = latest.get(frame.f_lasti, _UNSEEN)
        if code is not frame.f_code:
            _, chosen, leg = latest[frame.f_lasti] = _answer(redirect, frame)
        if leg is None or (leg.callers and not is_on_path(frame, leg.callers)):
            return chosen
        # A call that must fall back is counted here, and then costs nothing more.
        _stats.count(leg.source, leg.refusal)
        if leg.tally and monotonic() >= leg.tally.due:
            leg.tally.note()
        return original

    def write(_module: ModuleType, value: Any) -> None:
        namespace[name] = unwrapped(value)
        redirect._note_replaced(namespace[name] is not original)

    def delete(_module: ModuleType) -> None:
        namespace.pop(name, None)
        redirect._note_replaced(False)

    return property(read, write, delete)
