"""Runs torch.distributed APIs on two real gloo ranks. Written by `codedag-lint --emit-tests`.

Run it with pytest. The body of each test runs in two processes at once. The tests share that pair,
and get a new one after a failure.
"""

import importlib
import json
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time  # noqa: F401
import traceback
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

WORLD_SIZE = 2
#: How long a rank waits for the other, and how long pytest waits for both, start-up included.
TIMEOUT = timedelta(seconds=30)
DEADLINE_SECONDS = 120
BODIES = {}

funcol = importlib.import_module("torch.distributed._functional_collectives")
dist_nn = importlib.import_module("torch.distributed.nn.functional")


def floats(*values):
    return torch.tensor(values, dtype=torch.float32)


def plain(value):
    if isinstance(value, torch.Tensor):
        return funcol.wait_tensor(value.detach()).tolist()
    return [plain(each) for each in value] if isinstance(value, (list, tuple)) else value


def same(actual, expected):
    actual = plain(actual)
    assert actual == expected, f"got {actual!r}, expected {expected!r}"


def scratch(name):
    """A path that is the same on both ranks."""
    return Path(sys.argv[2], name)


def join(rank, name):
    store = dist.FileStore(str(scratch(name)), WORLD_SIZE)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=WORLD_SIZE, timeout=TIMEOUT)


def serve(rank):
    """A rank: reads names of tests, and answers each with null or a traceback."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    join(rank, "store")
    for line in sys.stdin:
        try:
            BODIES[line.strip()](rank)
            print(json.dumps(None), file=answers)
        except BaseException:
            print(json.dumps(f"On rank {rank}:\n{traceback.format_exc()}"), file=answers)


class Ranks:
    def __init__(self):
        self.processes = []

    def start(self):
        self.folder = tempfile.TemporaryDirectory()
        self.answers = queue.Queue()
        environment = dict(os.environ, OMP_NUM_THREADS="1")
        for _, interface in socket.if_nameindex():
            if interface in ("lo", "lo0"):
                environment["GLOO_SOCKET_IFNAME"] = interface
        for rank in range(WORLD_SIZE):
            command = [sys.executable, __file__, str(rank), self.folder.name]
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
            )
            self.processes.append(process)
            threading.Thread(target=self.relay, args=(process, self.answers), daemon=True).start()

    @staticmethod
    def relay(process, answers):
        with process.stdout:
            for line in process.stdout:
                if line.startswith(("null", '"')):  # Not what an import may have printed.
                    answers.put(json.loads(line))
        answers.put(f"A rank ended with exit code {process.wait()}.")

    def stop(self):
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()
            process.stdin.close()
            if not self.processes:
                self.folder.cleanup()

    def run(self, name):
        if not self.processes:
            self.start()
        try:
            for process in self.processes:
                os.write(process.stdin.fileno(), f"{name}\n".encode())
            for _ in self.processes:
                if failure := self.answers.get(timeout=DEADLINE_SECONDS):
                    break
        except (queue.Empty, OSError):
            failure = f"A rank has ended, or gave no answer in {DEADLINE_SECONDS} seconds."
        if failure:
            self.stop()
            pytest.fail(failure, pytrace=False)


@pytest.fixture(scope="module")
def ranks():
    pair = Ranks()
    yield pair
    pair.stop()


def on_two_ranks(body):
    BODIES[body.__name__] = body
    return lambda ranks: ranks.run(body.__name__)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
