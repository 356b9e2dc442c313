"""Hands the recorder what the program saves, and the names of the other files that it writes."""

import os
import sys
from collections.abc import Callable
from functools import partial, reduce, wraps
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from codedag_lint.tracing.user_code import is_user_file
from codedag_lint.verify import places
from codedag_lint.verify.events import Kind, Site
from codedag_lint.verify.recorder import Recorder


class _Saver(NamedTuple):
    module: str
    name: str
    #: Its leading parameters. `*` marks the one that is saved. If none is, all after the first are.
    parameters: str
    #: The libraries that call it on the user's behalf. None is any but its own.
    helpers: tuple[str, ...] | None = ()


_SAVERS = (
    *(_Saver("numpy", name, "file") for name in ("save", "savez", "savez_compressed")),
    _Saver("numpy", "savetxt", "fname"),
    # Trainers save for the user. torch itself calls it to pickle a tensor, and for its caches.
    _Saver("torch", "save", "*obj", None),
    _Saver("safetensors.torch", "save_file", "*tensors", None),
    _Saver("safetensors.numpy", "save_file", "*tensor_dict", None),
    _Saver("pickle", "dump", "*obj"),
    _Saver("joblib", "dump", "*value"),
    _Saver("scipy.io", "savemat", "file_name *mdict"),
    _Saver("cv2", "imwrite", "filename *img"),
    # Not matplotlib: a plot moves by a pixel when its numbers move within the tolerance.
    _Saver("PIL.Image", "Image.save", "*self", ("torchvision", "imageio")),
    _Saver("soundfile", "write", "file *data"),
    _Saver("scipy.io.wavfile", "write", "filename rate *data"),
    _Saver("torchaudio", "save", "uri *src"),
)
_WRITING = os.O_WRONLY | os.O_RDWR
#: The files whose values were logged as they were saved. Renaming one makes no other output.
_compared: set[str] = set()


def _path(given: object) -> str:
    if not isinstance(given, str | bytes | os.PathLike):
        return ""
    try:
        return os.path.abspath(os.fsdecode(given))
    except OSError:  # The working folder is gone.
        return ""


def _saved(saver: _Saver, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    for index, name in enumerate(saver.parameters.split()):
        if name.startswith("*"):
            return args[index] if index < len(args) else kwargs.get(name[1:])
    named = {name: value for name, value in kwargs.items() if name != saver.parameters}
    return dict(enumerate(args[1:])) | named


def _is_for_user(saver: _Saver, caller: FrameType | None) -> bool:
    if caller is None or is_user_file(caller.f_code.co_filename):
        return True
    library = str(caller.f_globals.get("__name__")).partition(".")[0]
    return library != saver.module if saver.helpers is None else library in saver.helpers


def _observed(recorder: Recorder, saver: _Saver, save: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(save)
    def observed(*args: Any, **kwargs: Any) -> Any:
        if recorder.thread.saving or not _is_for_user(saver, sys._getframe().f_back):
            return save(*args, **kwargs)
        value = _saved(saver, args, kwargs)
        recorder.note(Kind.SAVED, f"{saver.module}.{saver.name}", value)
        # torch and OpenCV open their files where the audit hook does not see it.
        others = (each for each in (*args, *kwargs.values()) if each is not value)
        _compared.update(filter(None, map(_path, others)))
        with recorder.state(saving=True):
            return save(*args, **kwargs)

    # A pool pickles it by this name.
    observed.__module__, observed.__qualname__ = saver.module, saver.name
    return observed


def _observe(recorder: Recorder, name: str, module: ModuleType) -> None:
    for saver in (each for each in _SAVERS if each.module == name):
        *path, attribute = saver.name.split(".")
        owner = reduce(getattr, path, module)
        if save := getattr(owner, attribute, None):
            setattr(owner, attribute, _observed(recorder, saver, save))


def patches(recorder: Recorder) -> dict[str, Callable[[ModuleType], None]]:
    """What is done to each of these modules, once the program has imported it."""
    return {saver.module: partial(_observe, recorder, saver.module) for saver in _SAVERS}


def observe_files(recorder: Recorder) -> None:
    """Only Python's own `open` and `rename` are seen, and not those of a C library."""
    scratch = os.path.dirname(recorder.job.folder) + os.sep
    seen: set[str] = set()

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and args[2] & _WRITING:
            source, path = "", _path(args[0])
        elif event == "os.rename":
            source, path = _path(args[0]), _path(args[1])
        else:
            return
        if not path or recorder.thread.trying:
            return
        if recorder.thread.saving or source in _compared:
            _compared.add(path)
            return
        _compared.discard(path)
        if not (path in seen or path.startswith(scratch) or "__pycache__" in path):
            seen.add(path)
            recorder.mark(Site(Kind.WRITTEN, path, *places.user_line()))

    if recorder.job.folder:
        sys.addaudithook(hook)
