"""Runs programs on two gloo ranks, forked from one process that has imported torch.

Usage: launch.py FOLDER, where FOLDER/jobs.json lists {"path", "launch", "patience"}. Job N runs in
FOLDER/N and leaves `stdout`, `stderr` and `status` there.
"""

import builtins
import functools
import gc
import importlib
import json
import os
import resource
import runpy
import signal
import sys
import time
import traceback
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

RANKS = 2
AT_ONCE = 8
LIMIT_SECONDS = 120
SLOW_IMPORTS = (
    "torch._dynamo",
    "torch.distributed.checkpoint.state_dict",
    "torch.distributed.fsdp",
    "torch.distributed.optim",
    "torch.distributed.tensor",
)


def environment(rank, launch):
    node, local, per_node = (rank, 0, 1) if launch == "two-nodes" else (0, rank, RANKS)
    values = {
        "RANK": rank,
        "LOCAL_RANK": local,
        "GROUP_RANK": node,
        "WORLD_SIZE": RANKS,
        "LOCAL_WORLD_SIZE": per_node,
        "SLURM_PROCID": rank,
        "SLURM_LOCALID": local,
        "SLURM_NTASKS": RANKS,
    }
    return {name: str(value) for name, value in values.items()}


def meet(label):
    """Waits for the other rank through files, so that no collective of the program can pair."""
    Path(f"{label}.{os.getpid()}").touch()
    while len(list(Path().glob(f"{label}.*"))) < RANKS:
        time.sleep(0.01)


def adapt(patience):
    """Makes ranks meet through a file, start by fork, and wait `patience` seconds for a peer."""
    init, destroy = dist.init_process_group, dist.destroy_process_group
    timeout = timedelta(seconds=patience)

    def init_process_group(backend, rank=None, world_size=RANKS):
        rank = int(os.environ["RANK"]) if rank is None else rank
        store = dist.FileStore("store", world_size)
        meet("started")
        init(backend, store=store, rank=rank, world_size=world_size, timeout=timeout)

    def destroy_process_group():
        # A rank that left early would turn its peer's hang into a closed connection.
        meet("finished")
        destroy()

    dist.init_process_group = init_process_group
    dist.destroy_process_group = destroy_process_group
    dist.new_group = functools.partial(dist.new_group, timeout=timeout)
    mp.spawn = functools.partial(mp.start_processes, start_method="fork")
    mp.set_start_method("fork", force=True)

    class Process(mp.Process):
        def run(self):
            try:
                super().run()
            except Exception:
                # The parent may be joining a rank that waits for this one.
                Path(f"finished.{os.getpid()}").touch()
                raise

    mp.Process = Process


class Clock:
    """The `time` of a program. Only its own calls move it, so load cannot choose its path."""

    def __init__(self):
        self.now = 0.0

    def sleep(self, seconds):
        self.now += seconds

    def monotonic(self):
        self.now += 0.005
        return self.now

    perf_counter = time = monotonic


def with_own_clock():
    clock = Clock()

    def load(name, *arguments):
        return clock if name == "time" else __import__(name, *arguments)

    return {"__builtins__": vars(builtins) | {"__import__": load}}


def fork(function, *args):
    if pid := os.fork():
        return pid
    code = 1
    try:
        function(*args)
        code = 0
    except SystemExit as stop:
        code = int(bool(stop.code))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def run_program(job, variables):
    os.environ.update(variables)
    sys.argv = [job["path"]]
    sys.path[0] = str(Path(job["path"]).parent)
    adapt(job["patience"])
    runpy.run_path(job["path"], with_own_clock(), run_name="__main__")


def run_job(job, folder):
    """Leads a process group of its own, so that no rank outlives the job."""
    os.setpgid(0, 0)
    os.chdir(folder)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.stdout.reconfigure(line_buffering=True, write_through=False)

    def finish(status):
        Path("status").write_text(status)
        os.killpg(os.getpid(), signal.SIGKILL)

    if job["launch"] == "self":
        ranks = [fork(run_program, job, {})]
    else:
        ranks = [fork(run_program, job, environment(n, job["launch"])) for n in range(RANKS)]
    signal.signal(signal.SIGALRM, lambda *_: finish("overran"))
    signal.alarm(LIMIT_SECONDS)
    status = "finished"
    for _ in ranks:
        pid, code = os.wait()
        if code:
            status = "failed"
            Path(f"finished.{pid}").touch()
    finish(status)


def main(folder):
    torch.set_num_threads(1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # gloo aborts on tensors of different sizes.
    for name in SLOW_IMPORTS:
        importlib.import_module(name)
    gc.freeze()
    running = 0
    for number, job in enumerate(json.loads((folder / "jobs.json").read_text())):
        if running == AT_ONCE:
            os.wait()
            running -= 1
        (folder / str(number)).mkdir()
        fork(run_job, job, folder / str(number))
        running += 1
    for _ in range(running):
        os.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
