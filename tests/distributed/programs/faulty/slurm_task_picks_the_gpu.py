import os

import torch
import torch.distributed as dist


def bind(gpu):
    torch.cuda.set_device(gpu)  # expect: global-rank-as-device


task = int(os.environ["SLURM_PROCID"])
bind(task)
dist.init_process_group("nccl", rank=task, world_size=int(os.environ["SLURM_NTASKS"]))
dist.all_reduce(torch.ones(1).cuda())
dist.destroy_process_group()
