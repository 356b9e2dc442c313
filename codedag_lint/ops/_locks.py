"""Makes processes take turns with a file."""

import os
import sys
import time

#: Windows keeps other processes from locked bytes, so it gets one that no file reaches.
_FAR_BYTE = 1 << 30
_NAP_SECONDS = 0.001


def lock(descriptor: int, *, survives_reopening: bool = False) -> None:
    """Waits for the lock, which lasts until the file is closed. Raises OSError.

    The usual POSIX lock is not inherited by a fork, but ends when any copy of the file is closed.
    """
    if sys.platform == "win32":
        import msvcrt

        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, _FAR_BYTE, os.SEEK_SET)
        while True:
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)  # LK_LOCK naps for a second.
                break
            except PermissionError:
                time.sleep(_NAP_SECONDS)
        os.lseek(descriptor, position, os.SEEK_SET)
    else:
        import fcntl

        (fcntl.flock if survives_reopening else fcntl.lockf)(descriptor, fcntl.LOCK_EX)
