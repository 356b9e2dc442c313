import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(nn.Sequential(nn.Linear(2, 2), nn.LayerNorm(2)))
    if dist.get_rank() == 0:
        model.eval()
        with torch.no_grad():
            print(tuple(model(torch.ones(1, 2)).shape))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
