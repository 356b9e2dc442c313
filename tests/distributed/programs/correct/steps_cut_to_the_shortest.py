import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(nn.Linear(2, 1))
    batches = torch.ones(5, 1, 2)[dist.get_rank() :: dist.get_world_size()]
    steps = torch.tensor(len(batches))
    dist.all_reduce(steps, op=dist.ReduceOp.MIN)
    for step in range(int(steps)):
        model(batches[step]).sum().backward()
    print(int(steps))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
