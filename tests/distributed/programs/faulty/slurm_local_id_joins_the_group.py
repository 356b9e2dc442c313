import os

import torch.distributed as dist

task = int(os.environ["SLURM_LOCALID"])
tasks = int(os.environ["SLURM_NTASKS"])
dist.init_process_group("gloo", rank=task, world_size=tasks)  # expect: local-rank-as-global
dist.barrier()
dist.destroy_process_group()
