import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    student, teacher = DistributedDataParallel(nn.Linear(3, 2)), nn.Linear(3, 2)
    inputs = torch.ones(2, 3)
    with torch.no_grad():
        keys = teacher(inputs) + student.module(inputs)
    everyone = [torch.empty_like(keys) for _ in range(dist.get_world_size())]
    dist.all_gather(everyone, keys)
    (student(inputs) @ torch.cat(everyone).t()).mean().backward()
    print(student.module.bias.grad is not None)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
