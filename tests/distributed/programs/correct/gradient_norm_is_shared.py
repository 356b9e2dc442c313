import math

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler


def main():
    dist.init_process_group("gloo")
    data = torch.ones(4, 3)
    data[1, 0] = math.inf
    loader = DataLoader(data, sampler=DistributedSampler(data, shuffle=False))
    model = DistributedDataParallel(nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    updates = 0
    for features in loader:
        optimizer.zero_grad()
        model(features).sum().backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        if not norm.isfinite():
            continue
        optimizer.step()
        updates += 1
    print(updates)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
