import os
from dataclasses import dataclass

import torch
import torch.distributed as dist


@dataclass(frozen=True)
class Job:
    task: int
    tasks: int
    gpu: int


job = Job(*(int(os.environ[f"SLURM_{key}"]) for key in ("PROCID", "NTASKS", "LOCALID")))
if torch.cuda.is_available():
    torch.cuda.set_device(job.gpu)
dist.init_process_group("gloo", rank=job.task, world_size=job.tasks)
tokens = torch.tensor(512)
if job.tasks > 1 and "SLURM_PROCID" in os.environ:
    dist.all_reduce(tokens)
print(tokens.item())
dist.destroy_process_group()
