import torch
import torch.distributed as dist
from torch import nn


class Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx, keys):
        everyone = [torch.empty_like(keys) for _ in range(dist.get_world_size())]
        dist.all_gather(everyone, keys)
        return torch.stack(everyone)

    @staticmethod
    def backward(ctx, gradient):
        gradient = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(gradient)
        return gradient[dist.get_rank()]


def main():
    dist.init_process_group("gloo")
    tower = nn.Linear(3, 2)
    Gather.apply(tower(torch.ones(2, 3))).square().sum().backward()
    print(tower.bias.grad is not None)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
