import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group(backend="nccl")  # expect: missing-set-device
    model = DistributedDataParallel(nn.Linear(2, 2).cuda())
    model(torch.ones(1, 2).cuda()).sum().backward()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
