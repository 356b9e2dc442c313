"""A job that hangs, as its shards are uneven: `codedag-lint --simulate ddp.py --ranks 4`."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


def batches(rank):
    """Each rank reads its own shard, and drops the samples that are too large."""
    samples = torch.randn(40, 8, generator=torch.Generator().manual_seed(rank))
    return samples[samples.abs().amax(1) < 2.5].split(4)


def main():
    dist.init_process_group("nccl")
    rank = dist.get_rank()
    device = rank % torch.cuda.device_count()
    torch.cuda.set_device(device)
    model = DistributedDataParallel(torch.nn.Linear(8, 1).to(device), device_ids=[device])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in batches(rank):
        optimizer.zero_grad()
        model(batch.to(device)).square().mean().backward()
        optimizer.step()
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
