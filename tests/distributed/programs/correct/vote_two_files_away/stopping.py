import torch.distributed as dist
from voting import anyone


def should_stop(steps):
    return anyone(dist.get_rank() == 0 and steps >= 2)
