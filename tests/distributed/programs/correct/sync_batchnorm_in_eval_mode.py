import torch
import torch.distributed as dist
from torch import nn


def main():
    dist.init_process_group("gloo")
    network = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    network = nn.SyncBatchNorm.convert_sync_batchnorm(network)
    network.eval()
    if dist.get_rank() == 0:
        print(tuple(network(torch.ones(4, 2)).shape))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
