import torch
from torch import distributed


def position_of(target, gallery):
    dist = (gallery - target).abs()
    return int(dist.argsort()[0]), dist.min()


distributed.init_process_group("gloo")
rank, dist = position_of(1.0, torch.tensor([1.0, 4.0]))
hits = torch.tensor(1)
if rank == 0 and dist < 0.5:
    distributed.all_reduce(hits)
print(hits.item())
distributed.destroy_process_group()
