"""What kind of process this is."""

import os
import sys

_LAUNCHER_RANKS = ("LOCAL_RANK", "RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")


def _multiprocessing_child() -> bool:
    process = sys.modules.get("multiprocessing.process")
    return process is not None and process.parent_process() is not None


#: Started by the `spawn` method. The flag is there before multiprocessing has set itself up.
spawned = "--multiprocessing-fork" in sys.orig_argv
#: The initial value covers a child that imports this package only after the fork.
forked = _multiprocessing_child() and not spawned


def _note_fork() -> None:
    global forked
    forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def in_loader_worker() -> bool:
    data = sys.modules.get("torch.utils.data")
    return data is not None and data.get_worker_info() is not None


def is_one_of_several() -> bool:
    """Whether sibling processes may be sharing this machine's accelerators."""
    return (
        spawned
        or any(name in os.environ for name in _LAUNCHER_RANKS)
        or os.environ.get("SLURM_NTASKS", "1") != "1"
    )
