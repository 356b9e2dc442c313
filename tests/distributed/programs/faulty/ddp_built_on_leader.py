import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def build(options):
    network = nn.Linear(4, 2)
    if options.rank == 0:
        nn.init.zeros_(network.bias)
        network = DistributedDataParallel(network)  # expect: rank-guarded-implicit-collective
    return network


def main():
    dist.init_process_group("gloo")
    parser = argparse.ArgumentParser()
    parser.add_argument("--rank", type=int, default=int(os.getenv("RANK", "0")))
    print(build(parser.parse_args())(torch.ones(4)).shape)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
