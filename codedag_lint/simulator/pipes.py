"""How a process reaches the host: named pipes in the run's folder, so no socket is opened.

A process makes its own pipes and writes its id to the door, where the host listens.
"""

import errno
import os
import pickle
import signal
import struct
import sys
from typing import Any, NamedTuple

#: Makes a process write its stack. By default it is ignored, so it is safe to send to any.
STACK_SIGNAL = signal.SIGURG
_ID = struct.Struct("q")


class Channel:
    """Passes pickles. As their file, it lets large data go between memory and pipe uncopied."""

    def __init__(self, reading: int, writing: int) -> None:
        self.reading = reading
        self._writing = writing

    def send(self, message: object) -> None:
        pickle.dump(message, self, pickle.HIGHEST_PROTOCOL)

    def receive(self) -> Any:
        """Raises EOFError if the other side has gone."""
        return pickle.load(self)

    def close(self) -> None:
        os.close(self.reading)
        os.close(self._writing)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._writing, rest) :]

    def readinto(self, buffer: bytearray) -> int:
        rest = memoryview(buffer)
        while rest:
            if not (count := os.readv(self.reading, [rest])):
                raise EOFError
            rest = rest[count:]
        return len(buffer)

    def read(self, count: int) -> bytes:
        self.readinto(buffer := bytearray(count))
        return bytes(buffer)

    def readline(self) -> bytes:
        raise pickle.UnpicklingError("Only the first protocols of pickle have lines.")


class Caller(NamedTuple):
    """The host's ends of a process's pipes."""

    pid: int
    channel: Channel
    stdout: int
    stderr: int


def path_of(folder: str, pid: int, name: str) -> str:
    return os.path.join(folder, f"{pid}.{name}")


def knock(folder: str) -> Channel:
    """Connects this process, and its standard output and error, to the host."""
    pid, ends = os.getpid(), {}
    for name in ("up", "down", "1", "2"):
        os.mkfifo(path_of(folder, pid, name))
        ends[name] = os.open(path_of(folder, pid, name), os.O_RDWR)  # This mode never blocks.
    # Each pipe is then held in one direction only, so that either side sees the other go.
    own = {
        name: os.open(path_of(folder, pid, name), os.O_RDONLY if name == "down" else os.O_WRONLY)
        for name in ends
    }
    door = os.open(os.path.join(folder, "door"), os.O_WRONLY | os.O_NONBLOCK)
    os.write(door, _ID.pack(pid))
    os.close(door)
    os.read(ends["down"], 1)
    for stream, name in ((sys.__stdout__, "1"), (sys.__stderr__, "2")):
        if stream and not stream.closed:
            stream.flush()
        os.dup2(own[name], int(name))
        os.close(own[name])
    for name, end in ends.items():
        os.close(end)
        os.unlink(path_of(folder, pid, name))
    return Channel(own["down"], own["up"])


class Door:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        os.mkfifo(os.path.join(folder, "door"))
        self.descriptor = os.open(os.path.join(folder, "door"), os.O_RDWR)

    def answer(self) -> Caller | None:
        """None if the process has died since it knocked."""
        (pid,) = _ID.unpack(os.read(self.descriptor, _ID.size))

        def end(name: str, mode: int) -> int:
            return os.open(path_of(self._folder, pid, name), mode | os.O_NONBLOCK)

        try:
            down = end("down", os.O_WRONLY)
            up, stdout, stderr = (end(name, os.O_RDONLY) for name in ("up", "1", "2"))
            os.write(down, b"!")
        except (BrokenPipeError, FileNotFoundError):
            return None
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            return None
        os.set_blocking(up, True)
        os.set_blocking(down, True)
        return Caller(pid, Channel(up, down), stdout, stderr)
