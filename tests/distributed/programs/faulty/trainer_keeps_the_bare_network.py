import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


class Trainer:
    def __init__(self, network):
        self.wrapped = DistributedDataParallel(network)
        self.network = self.wrapped.module

    def step(self, inputs):
        output = self.network(inputs)  # expect: ddp-bypassed
        output.sum().backward()
        return self.network.weight.grad.item()


def main():
    dist.init_process_group("gloo")
    trainer = Trainer(nn.Linear(1, 1))
    print(trainer.step(torch.tensor([1.0 + 2 * dist.get_rank()])))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
