"""How the cache tells that something has changed, without reading it."""

import os
import stat
import time
import zlib

_SECOND = 10**9
#: File times lag the clock by up to a kernel tick.
_TICK = _SECOND // 50


def digest(value: object) -> str:
    return f"{zlib.crc32(ascii(value).encode()):08x}"


class Stamps:
    """The state of each path, looked up once in a run."""

    def __init__(self) -> None:
        self._started = time.time_ns()
        self._known: dict[str, str | None] = {}

    def of(self, path: str) -> str | None:
        """None for a file so recently written that it might change again with the same times."""
        if path not in self._known:
            self._known[path] = self._look_up(path)
        return self._known[path]

    def _look_up(self, path: str) -> str | None:
        try:
            status = os.stat(path)
        except OSError:
            return "absent"
        if stat.S_ISDIR(status.st_mode):
            return "folder"
        # On Windows, `st_ctime` is the time of creation.
        changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
        if changed + (_TICK if changed % (_SECOND // 100) else 2 * _SECOND) > self._started:
            return None
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
