import math

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler


def train_step(model, features):
    loss = model(features).square().mean()
    if math.isnan(value := loss.item()):
        return None  # expect: data-dependent-skip
    loss.backward()
    return value


def main():
    dist.init_process_group("gloo")
    data = torch.ones(4, 3)
    data[3, 0] = math.nan
    loader = DataLoader(data, sampler=DistributedSampler(data, shuffle=False))
    model = DistributedDataParallel(nn.Linear(3, 1))
    for features in loader:
        train_step(model, features)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
