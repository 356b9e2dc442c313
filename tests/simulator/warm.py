"""Runs the command again and again, in forks of one process that has imported torch.

Each line of stdin is a JSON request, and each line of stdout the exit code of one. The only
difference from a real run is that the host is a fork, and not a new interpreter.
"""

import gc
import importlib
import json
import os
import signal
import sys
import traceback
import weakref

from codedag_lint.cli.main import main
from codedag_lint.simulator import launching

LIMIT_SECONDS = 240
SLOW_IMPORTS = (
    "torch._dynamo",
    "torch.distributed.checkpoint.state_dict",
    "torch.distributed.fsdp",
    "torch.distributed.optim",
    "torch.distributed.tensor",
    "codedag_lint.cli.simulate",
    "codedag_lint.simulator.diagnosis",
)


def in_fork(function):
    """Returns the exit code."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    code = 70
    try:
        signal.alarm(LIMIT_SECONDS)
        code = function()
        sys.stdout.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def launch(job, *, stdout):
    def host():
        os.dup2(stdout or 1, 1)
        gc.enable()
        weakref.finalize._registry.clear()  # They would remove the folders of the command.
        job()

    return in_fork(host)


def command(request):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # The requests are the server's alone.
    os.chdir(request["cwd"])
    os.environ.update(request["variables"])
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(request[name], os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    return main(request["words"])


if __name__ == "__main__":
    del sys.path[0]
    for name in SLOW_IMPORTS:
        importlib.import_module(name)
    launching.launch = launch
    launching.free_memory = lambda: 1 << 40  # What is free depends on what else is running.
    gc.freeze()
    while line := sys.stdin.readline():
        print(in_fork(lambda: command(json.loads(line))), flush=True)
