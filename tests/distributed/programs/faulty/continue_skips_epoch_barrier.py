import os
import sys

import torch.distributed as dist
import torch.multiprocessing as mp


def run(process_id, size):
    dist.init_process_group("gloo", rank=process_id, world_size=size)
    for epoch in range(2):
        if process_id != 0:
            continue  # expect: rank-early-exit
        print("epoch", epoch)
        dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")
    os.environ.setdefault("MASTER_PORT", "29500")
    processes = [mp.Process(target=run, args=(number, 2)) for number in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    sys.exit(any(process.exitcode for process in processes))
