"""What to simulate, and the environment that each rank is started with."""

from dataclasses import dataclass
from typing import NamedTuple

from codedag_lint.tracing.scripts import Script

DEFAULT_TIMEOUT = 300.0


class SimulationError(Exception):
    """The simulation cannot start. The message is for the user."""


class Cluster(NamedTuple):
    """Nodes that are all alike."""

    ranks: int
    nodes: int = 1
    #: Whether srun's variables are set beside torchrun's.
    slurm: bool = False
    #: On each node, if the user has said.
    gpus: int | None = None

    @property
    def per_node(self) -> int:
        return self.ranks // self.nodes

    @property
    def devices(self) -> int:
        return self.gpus or self.per_node

    def variables(self, rank: int) -> dict[str, str]:
        node, local = divmod(rank, self.per_node)
        values: dict[str, object] = {
            "RANK": rank,
            "LOCAL_RANK": local,
            "WORLD_SIZE": self.ranks,
            "LOCAL_WORLD_SIZE": self.per_node,
            "GROUP_RANK": node,
            "NODE_RANK": node,
            "GROUP_WORLD_SIZE": self.nodes,
            "ROLE_NAME": "default",
            "ROLE_RANK": rank,
            "ROLE_WORLD_SIZE": self.ranks,
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": 29500,
            "TORCHELASTIC_RUN_ID": "none",
            "TORCHELASTIC_RESTART_COUNT": 0,
            "TORCHELASTIC_MAX_RESTARTS": 0,
        }
        if self.slurm:
            repeats = f"(x{self.nodes})" if self.nodes > 1 else ""
            values |= {
                "SLURM_PROCID": rank,
                "SLURM_LOCALID": local,
                "SLURM_NODEID": node,
                "SLURM_NTASKS": self.ranks,
                "SLURM_NPROCS": self.ranks,
                "SLURM_NNODES": self.nodes,
                "SLURM_JOB_NUM_NODES": self.nodes,
                "SLURM_NTASKS_PER_NODE": self.per_node,
                "SLURM_TASKS_PER_NODE": f"{self.per_node}{repeats}",
                "SLURM_GPUS_ON_NODE": self.devices,
                "SLURM_CPUS_PER_TASK": 1,
                "SLURM_JOB_ID": 1,
                "SLURM_JOBID": 1,
                "SLURM_NODELIST": "localhost",
                "SLURM_JOB_NODELIST": "localhost",
                "SLURM_STEP_NODELIST": "localhost",
                "SLURM_LAUNCH_NODE_IPADDR": "127.0.0.1",
            }
        return {name: str(value) for name, value in values.items()}


@dataclass(frozen=True)
class Job:
    script: Script
    cluster: Cluster
    #: On the fake backend, the one rank that runs. None for lockstep.
    solo: int | None = None
    max_steps: int | None = None
    #: Seconds without a call on any rank. 0 is no limit.
    timeout: float = DEFAULT_TIMEOUT
    #: Each rank is a new interpreter, not a fork.
    distinct_hash_seeds: bool = False
