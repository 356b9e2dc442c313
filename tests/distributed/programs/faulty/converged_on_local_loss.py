import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler


def main():
    dist.init_process_group("gloo")
    targets = torch.tensor([[0.0], [50.0]])
    loader = DataLoader(targets, sampler=DistributedSampler(targets, shuffle=False))
    model = DistributedDataParallel(nn.Linear(1, 1))
    target = next(iter(loader))
    for _ in range(4):
        loss = nn.functional.l1_loss(model(torch.ones(1, 1)), target)
        loss.backward()
        if loss.item() < 5.0:
            break  # expect: data-dependent-skip
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
