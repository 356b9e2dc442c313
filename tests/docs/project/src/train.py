import torch.distributed as dist
from comm import mean


def report(loss, ranks):
    return mean(loss, ranks)


def sending(tensor, peer):
    return dist.P2POp(dist.isend, tensor, peer)
