import torch
import torch.distributed as dist
from stopping import should_stop
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(nn.Linear(2, 1))
    steps = 0
    while not should_stop(steps):
        model(torch.ones(1, 2)).sum().backward()
        steps += 1
    print(steps)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
