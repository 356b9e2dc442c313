"""Counts where each call ran, and adds the counts to the file that `CODEDAG_STATS` names.

The main process empties the file when it starts counting, and every process then adds to it. A
child does so after each call, because it may be terminated or leave without running `atexit`.
"""

import atexit
import os
import threading
import warnings
from typing import Any

from . import _locks, _process

#: Names the file that this program has already emptied. Child processes inherit it.
_STARTED = "_CODEDAG_STATS_STARTED"

_lock = threading.RLock()
#: Calls by source name and reason. None stands for the device.
_counts: dict[tuple[str, str | None], int] = {}
#: Those of them that are in the file already.
_written: dict[tuple[str, str | None], int] = {}
_path: str | None = None
_write_through = False
_has_counted = False


def count(source: str, reason: str | None) -> None:
    global _has_counted
    key = (source, reason)
    with _lock:
        _counts[key] = _counts.get(key, 0) + 1
        if not _has_counted:
            # A program may set the variable itself, after its imports.
            _has_counted = True
            _start()
        if _write_through:
            _flush()


def snapshot() -> dict[str, Any]:
    """Every call of this process so far, in the form of the file."""
    with _lock:
        return _add_to({}, _counts)


def _add_to(rows: dict[str, Any], counts: dict[tuple[str, str | None], int]) -> dict[str, Any]:
    for (source, reason), calls in counts.items():
        row = rows.setdefault(source, {"device": 0, "original": 0, "reasons": {}})
        row["original" if reason else "device"] += calls
        if reason:
            row["reasons"][reason] = row["reasons"].get(reason, 0) + calls
    return rows


def _start() -> None:
    global _path, _write_through
    name = os.environ.get("CODEDAG_STATS")
    if not name or _path is not None:
        return
    is_child = _process.forked or _process.spawned
    started_name, _, started_path = os.environ.get(_STARTED, "").partition("\n")
    # The inherited path is absolute, so a change of directory does not move the file.
    _path = started_path if started_name == name else os.path.abspath(name)
    _write_through = is_child
    atexit.register(_flush)
    if started_name != name and not is_child:
        os.environ[_STARTED] = f"{name}\n{_path}"
        try:
            with open(_path, "w", encoding="utf-8") as file:
                file.write("{}\n")
        except OSError as error:
            _give_up(error)


def _flush() -> None:
    if not _path:
        return
    import json

    try:
        with _lock, open(os.open(_path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", 0) as file:
            _locks.lock(file.fileno())
            new = {key: calls - _written.get(key, 0) for key, calls in _counts.items()}
            rows = _add_to(json.loads(file.read() or "{}"), new)
            file.seek(0)
            # One write over the old text: a process killed here leaves a whole file.
            file.write(json.dumps(rows, sort_keys=True).encode() + b"\n")
            file.truncate()
            _written.update(_counts)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        _give_up(error)


def _give_up(error: Exception) -> None:
    global _path
    _path = ""
    warnings.warn(f"codedag: cannot write CODEDAG_STATS: {error}", RuntimeWarning, stacklevel=2)


def _after_fork() -> None:
    global _lock, _write_through, _has_counted
    _lock = threading.RLock()
    _counts.clear()
    _written.clear()
    _write_through = bool(_path)
    _has_counted = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_start, after_in_child=_after_fork)
_start()
