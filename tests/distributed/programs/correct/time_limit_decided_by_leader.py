import time

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(nn.Linear(2, 1))
    deadline = time.monotonic() + 0.02
    while True:
        model(torch.ones(1, 2)).sum().backward()
        expired = [time.monotonic() > deadline]
        dist.broadcast_object_list(expired, src=0)
        if expired[0]:
            break
    print("stopped")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
