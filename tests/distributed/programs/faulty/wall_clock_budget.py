import time

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

BUDGET_SECONDS = 1.0


def load_shard(index):
    time.sleep(2 * BUDGET_SECONDS * index)
    return torch.ones(3, 2, 2)


def main():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(nn.Linear(2, 1))
    started = time.monotonic()
    for batch in load_shard(dist.get_rank()):
        if time.monotonic() - started > BUDGET_SECONDS:
            break  # expect: data-dependent-skip
        model(batch).sum().backward()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
