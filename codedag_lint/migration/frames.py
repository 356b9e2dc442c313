"""The file that a frame's code was written in."""

from types import FrameType

#: What cloudpickle puts in place of a file's name, as when joblib sends a function to a worker.
_PICKLED = "<dynamic-code>"


def file_of(frame: FrameType) -> str:
    filename = frame.f_code.co_filename
    return str(frame.f_globals.get("__file__") or filename) if filename == _PICKLED else filename
