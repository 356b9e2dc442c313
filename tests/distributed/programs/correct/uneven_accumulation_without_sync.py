import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(nn.Linear(1, 1))
    with model.no_sync():
        for _ in range(1 + dist.get_rank()):
            model(torch.ones(1)).sum().backward()
    model(torch.ones(1)).sum().backward()
    print(model.module.weight.grad.item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
