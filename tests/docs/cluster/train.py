"""The `train.py` of the simulator's page. The last rank is one batch short."""

import argparse

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, required=True)
dist.init_process_group("gloo")
model = DistributedDataParallel(torch.nn.Linear(2, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
shard = torch.ones(71, 2)[dist.get_rank() :: dist.get_world_size()]
for batch in shard.split(parser.parse_args().batch_size):
    model(batch).sum().backward()
    optimizer.step()

dist.barrier()
