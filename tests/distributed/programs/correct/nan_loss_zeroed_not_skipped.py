import math

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler


def main():
    dist.init_process_group("gloo")
    data = torch.ones(4, 3)
    data[3, 0] = math.nan
    loader = DataLoader(data, sampler=DistributedSampler(data, shuffle=False))
    model = DistributedDataParallel(nn.Linear(3, 1))
    steps = 0
    for features in loader:
        loss = model(features.nan_to_num()).square().mean()
        if features.isnan().any():
            loss = loss * 0.0
        loss.backward()
        steps += 1
    print(steps)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
