import torch
import torch.distributed as dist


def anyone(opinion):
    ballot = torch.tensor(int(opinion))
    dist.all_reduce(ballot, op=dist.ReduceOp.MAX)
    return bool(ballot.item())
