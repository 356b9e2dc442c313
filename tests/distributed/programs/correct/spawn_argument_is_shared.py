import os

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def worker(index, rank, workers):
    dist.init_process_group("gloo", rank=index, world_size=workers)
    factors = torch.ones(4, rank)
    if rank > 1:
        dist.all_reduce(factors)
    print(factors.mean().item())
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")
    os.environ.setdefault("MASTER_PORT", "29500")
    mp.spawn(worker, args=(3, 2), nprocs=2)
