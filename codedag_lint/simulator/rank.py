"""Turns an interpreter into a rank: the stand-ins for the cluster, and its own random state."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from codedag_lint.simulator import internals
from codedag_lint.simulator.cluster import cuda
from codedag_lint.simulator.cluster.events import Choice
from codedag_lint.simulator.cluster.patching import two_faced
from codedag_lint.simulator.flight import Flight
from codedag_lint.simulator.internals import groups, operators
from codedag_lint.simulator.job import Cluster
from codedag_lint.simulator.link import Link
from codedag_lint.simulator.messages import Observed
from codedag_lint.simulator.sites import here

_FIRST_SEED = 0x5EED_0000


@internals.patching()
def furnish(link: Link, cluster: Cluster) -> Flight:
    """Raises SimulationError."""
    flight = Flight(link)
    operators.install(flight)
    groups.install(flight)

    def chosen(index: int, how: str) -> None:
        if link.is_connected:
            link.tell(Observed(Choice(index, how, here())))

    cuda.pretend(cluster.devices, chosen)
    for module in (torch.cuda, torch.accelerator):
        two_faced(module, "synchronize", flight.synchronize)
    return flight


def reseed(rank: int) -> None:
    """Ranks that set no seed differ from each other, but not from one run to the next."""
    seed = _FIRST_SEED + rank
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


def renumber(cluster: Cluster, launcher: int, rank: int) -> None:
    """For a process that the script starts: the variables that it has not set become the rank's."""
    own = cluster.variables(rank)
    for name, value in cluster.variables(launcher).items():
        if os.environ.get(name) == value:
            os.environ[name] = own[name]


@contextmanager
def hash_seed(rank: int) -> Iterator[None]:
    """For an interpreter that is started in the block."""
    before = os.environ.get("PYTHONHASHSEED")
    os.environ["PYTHONHASHSEED"] = str(rank + 1)
    try:
        yield
    finally:
        del os.environ["PYTHONHASHSEED"]
        if before is not None:
            os.environ["PYTHONHASHSEED"] = before
