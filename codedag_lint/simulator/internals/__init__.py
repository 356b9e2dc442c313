"""Every use that the engine makes of torch's private names, and the check that they are there."""

from importlib import import_module
from operator import attrgetter

import torch

from codedag_lint.simulator.internals import disguise
from codedag_lint.simulator.job import SimulationError

TESTED = "2.13 and 2.14"
_NEEDED = {
    "torch": (
        "_C._dispatch_get_all_op_names",
        "_C._dispatch_keyset_full_after",
        "_C.DisableTorchFunction",
        "_C._distributed_c10d.FakeProcessGroup._create_internal",
    ),
    "torch.distributed": ("Work.boxed", "ProcessGroup.unbox", "ProcessGroup._end_coalescing"),
    "torch.distributed.distributed_c10d": (
        "_create_process_group_wrapper",
        "_new_process_group_helper",
        "_process_group_name",
        "_world.pg_backend_config",
        "_world.pg_group_ranks",
    ),
    "torch.multiprocessing.spawn": ("_wrap",),
}


def check() -> None:
    """Raises SimulationError for a torch that the simulator cannot serve."""
    if not torch.distributed.is_available():
        raise SimulationError(f"torch {torch.__version__} was built without torch.distributed.")
    for module, names in (*_NEEDED.items(), *disguise.NEEDED.items()):
        for name in names:
            try:
                attrgetter(name)(import_module(module))
            except (AttributeError, ImportError):
                raise SimulationError(
                    f"The simulator cannot serve torch {torch.__version__}, which lacks "
                    f"`{module}.{name}`. It is tested on {TESTED}."
                ) from None


def is_spawn_target(function: object) -> bool:
    """Whether `mp.spawn` runs this. Its arguments start with the user's function and the index."""
    return function is import_module("torch.multiprocessing.spawn")._wrap


def die_with_parent(signal: int) -> None:
    """It does nothing outside Linux."""
    getattr(torch.multiprocessing, "_prctl_pr_set_pdeathsig", int)(signal)
