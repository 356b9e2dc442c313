import torch.distributed as dist


def total(value):
    dist.all_reduce(value)
    return value


def mean(value, ranks):
    return total(value) / ranks
