import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    position, size = dist.get_rank(), dist.get_world_size()
    model = DistributedDataParallel(nn.Linear(2, 1))
    remaining = 7 // size
    if position == size - 1:
        remaining += 7 % size
    while remaining > 0:  # expect: uneven-iterations
        model(torch.ones(1, 2)).sum().backward()
        remaining -= 1
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
