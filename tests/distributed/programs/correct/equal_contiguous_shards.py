import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(nn.Linear(2, 1))
    batches = torch.ones(7, 1, 2)
    share = len(batches) // dist.get_world_size()
    start = dist.get_rank() * share
    steps = 0
    for batch in batches[start : start + share]:
        model(batch).sum().backward()
        steps += 1
    print(steps)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
