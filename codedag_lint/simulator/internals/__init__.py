"""Every use that the engine makes of torch's private names, and the check that they are there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from typing import Any

import torch

from codedag_lint.simulator.internals import disguise
from codedag_lint.simulator.job import SimulationError

TESTED = "2.13 and 2.14"
#: It takes as long to import as the rest of torch, and an optimizer or DDP imports it.
COMPILER = "torch._dynamo"
_NEEDED = {
    "torch": (
        "autograd.Variable._execution_engine.queue_callback",
        "_C._current_autograd_node",
        "_C._dispatch_get_all_op_names",
        "_C._dispatch_keyset_full_after",
        "_C.DisableTorchFunction",
        "_C._distributed_c10d.FakeProcessGroup._create_internal",
    ),
    "torch.distributed": ("Work.boxed", "ProcessGroup.unbox", "ProcessGroup._end_coalescing"),
    "torch.distributed.distributed_c10d": (
        "_create_process_group_wrapper",
        "_get_default_group",
        "_new_group_with_tag",
        "_new_process_group_helper",
        "_process_group_name",
        "_world.pg_backend_config",
        "_world.pg_map",
    ),
    "torch.multiprocessing.spawn": ("_wrap",),
}


def _unserved(reason: str) -> SimulationError:
    return SimulationError(
        f"The simulator cannot serve torch {torch.__version__}: {reason}. It is tested on {TESTED}."
    )


def check() -> None:
    """Raises SimulationError for a torch that the simulator cannot serve."""
    if not torch.distributed.is_available():
        raise _unserved("it was built without torch.distributed")
    for module, names in (*_NEEDED.items(), *disguise.NEEDED.items()):
        for name in names:
            try:
                attrgetter(name)(import_module(module))
            except (AttributeError, ImportError):
                raise _unserved(f"it lacks `{module}.{name}`") from None


@contextmanager
def patching() -> Iterator[None]:
    """For code that replaces parts of torch, which may have moved. Raises SimulationError."""
    check()
    try:
        yield
    except (AttributeError, ImportError) as error:
        raise _unserved(str(error)) from error


def is_spawn_target(function: object) -> bool:
    """Whether `mp.spawn` runs this. Its arguments start with the user's function and the index."""
    return function is import_module("torch.multiprocessing.spawn")._wrap


def is_computing_gradients() -> bool:
    """In a backward pass, and not yet in the callbacks that end it."""
    return torch._C._current_autograd_node() is not None


def at_end_of_backward(callback: Callable[[], Any]) -> None:
    """DDP queues its own wait after its last bucket's call, so this runs before that."""
    torch.autograd.Variable._execution_engine.queue_callback(callback)


def die_with_parent(signal: int) -> None:
    """It does nothing outside Linux."""
    getattr(torch.multiprocessing, "_prctl_pr_set_pdeathsig", int)(signal)
