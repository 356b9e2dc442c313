import os
from dataclasses import dataclass

import torch
import torch.distributed as dist


@dataclass(frozen=True)
class Job:
    task: int
    tasks: int

    @classmethod
    def from_slurm(cls):
        return cls(task=int(os.environ["SLURM_PROCID"]), tasks=int(os.environ["SLURM_NTASKS"]))


def total(count):
    counter = torch.tensor(count)
    dist.all_reduce(counter)
    return int(counter)


job = Job.from_slurm()
dist.init_process_group("gloo", rank=job.task, world_size=job.tasks)
tokens = total(512) if job.task == 0 else None  # expect: rank-guarded-collective
print(tokens)
dist.destroy_process_group()
