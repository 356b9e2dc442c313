import os

import torch.distributed as dist
import torch.multiprocessing as mp


def worker(index, workers):
    dist.init_process_group("gloo", rank=index, world_size=workers)
    predictions = {"worker": index}
    if not index:
        merged = [None] * workers
        dist.all_gather_object(merged, predictions)  # expect: rank-guarded-collective
        print(len(merged))
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")
    os.environ.setdefault("MASTER_PORT", "29500")
    mp.spawn(worker, args=(2,), nprocs=2)
