"""The frames around a redirected call."""

import os
from opcode import opmap
from types import FrameType, TracebackType

#: What cloudpickle puts in place of a file's name, as when joblib sends a function to a worker.
_PICKLED = "<dynamic-code>"
_OURS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
#: The instruction of `function(*args, **kwargs)`.
_HANDS_ON = opmap["CALL_FUNCTION_EX"]


def file_of(frame: FrameType) -> str:
    filename = frame.f_code.co_filename
    return str(frame.f_globals.get("__file__") or filename) if filename == _PICKLED else filename


def from_original(first: TracebackType | None) -> TracebackType | None:
    """The traceback without our frames, if all that they did was to hand the call on."""
    entry, has_handed_on = first, False
    while entry and (code := entry.tb_frame.f_code).co_filename.startswith(_OURS):
        has_handed_on = code.co_code[entry.tb_lasti] == _HANDS_ON
        entry = entry.tb_next
    return entry if has_handed_on else first
