"""Stands in for `scripts.launch`: each run is a fork of one interpreter that has the libraries."""

import gc
import json
import os
import pickle
import socket
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path

_LIBRARIES = ("cv2", "torch", "torchvision.transforms.v2")
_OURS = (
    "verify.observing",
    "migration.custom",
    "migration.moving",
    "cli._rounded",
    "ops._attempt",
    "ops.cv2",
    "ops._tails.loader",
    "ops._kernels.opencv.geometry",
)


class Launcher:
    def __init__(self, folder):
        self._job = folder / "job"
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                cwd=Path(__file__).parents[2],
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONHASHSEED": "0"},
            )

    def __call__(self, job, *, stdout=None, stderr=None, stdin=None, variables=None):
        self._job.write_bytes(pickle.dumps(job))
        request = json.dumps([str(self._job), os.getcwd(), os.environ | (variables or {})])
        with open(os.devnull, "r+b") as nothing:
            given = (subprocess.DEVNULL, stdout or 1, stderr or 2)
            streams = [nothing.fileno() if each == subprocess.DEVNULL else each for each in given]
            socket.send_fds(self._socket, [request.encode()], streams)
        return int(self._socket.recv(16))

    def close(self):
        self._socket.close()
        # The socket does not end while a fork of this process lives, such as a loader's worker.
        self._server.kill()
        self._server.wait()


def _run(request, streams):
    from codedag_lint.ops import _process

    _process.forked = False
    path, folder, variables = json.loads(request)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    code = 0
    try:
        with open(path, "rb") as file:
            pickle.load(file)()
    except SystemExit as stop:
        code = stop.code or 0
    threading._shutdown()
    sys.stdout.flush()
    os._exit(code)


def _serve(connection):
    for name in (*_LIBRARIES, *(f"codedag_lint.{each}" for each in _OURS)):
        import_module(name)
    import_module("codedag_lint.migration.patching").rebind()  # It remembers whose each file is.
    gc.freeze()
    while True:
        request, streams, *_ = socket.recv_fds(connection, 1 << 17, 3)
        if not request:
            os._exit(0)
        if not (child := os.fork()):
            connection.close()
            _run(request, streams)
        for stream in streams:
            os.close(stream)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        connection.send(str(code if code >= 0 else 128 - code).encode())


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
