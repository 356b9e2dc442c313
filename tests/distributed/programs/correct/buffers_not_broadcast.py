import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    network = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    model = DistributedDataParallel(network, broadcast_buffers=False)
    model(torch.randn(4, 2)).sum().backward()
    if dist.get_rank() == 0:
        with torch.inference_mode():
            print(tuple(model(torch.randn(4, 2)).shape))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
