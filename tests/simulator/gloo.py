"""Runs scripts on real gloo ranks, forked from one process. Usage: gloo.py RANKS SCRIPT..."""

import importlib
import multiprocessing
import os
import runpy
import signal
import sys
from multiprocessing.connection import wait

import torch._dynamo
import torch.distributed as dist

LIMIT_SECONDS = 240


def be_rank(rank, size, script, everyone):
    signal.alarm(LIMIT_SECONDS)  # It ends even if its parent has been killed.
    destroy = dist.destroy_process_group

    def destroy_together(group=None):
        # A rank that closes its sockets can fail a slower one, which is still in the last call.
        if group is None:
            everyone.wait()
        destroy(group)

    def meet(_url, **_options):
        yield dist.FileStore(f"{os.path.basename(script)}.store", size), rank, size

    importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers["env"] = meet
    dist.destroy_process_group = destroy_together
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(size))
    sys.argv, sys.path[0] = [script], os.path.dirname(script)
    runpy.run_path(script, run_name="__main__")


def run(size, script):
    fork = multiprocessing.get_context("fork")
    shared = size, script, fork.Barrier(size)
    ranks = [fork.Process(target=be_rank, args=(n, *shared), daemon=True) for n in range(size)]
    for rank in ranks:
        rank.start()
    while running := [rank.sentinel for rank in ranks if rank.exitcode is None]:
        wait(running, 1)  # A rank's child may hold its sentinel open.
        if any(rank.exitcode for rank in ranks):
            break
    if any(rank.exitcode != 0 for rank in ranks):
        sys.exit(f"{script} has failed on gloo.")


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.set_num_threads(1)
    for path in sys.argv[2:]:
        run(int(sys.argv[1]), path)
