import os
import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def serve(size):
    total = torch.zeros(())
    for client in range(1, size):
        update = torch.empty(())
        dist.recv(update, src=client)
        total += update
    dist.broadcast(total, src=0)


def contribute():
    dist.send(torch.tensor(6.0), dst=0)
    total = torch.empty(())
    dist.broadcast(total, src=0)
    print(total.item())


def run(process_id, size):
    dist.init_process_group("gloo", rank=process_id, world_size=size)
    if process_id == 0:
        serve(size)
    else:
        contribute()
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
