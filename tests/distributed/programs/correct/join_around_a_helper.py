import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms import Join
from torch.nn.parallel import DistributedDataParallel


def train(model, steps):
    for _ in range(steps):
        model(torch.ones(1, 2)).sum().backward()
    return steps


def main():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(nn.Linear(2, 1))
    with Join([model]):
        done = train(model, 2 + dist.get_rank())
    print(done)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
