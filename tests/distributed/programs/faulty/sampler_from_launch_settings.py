import os
from dataclasses import dataclass

import torch.distributed as dist
from torch.utils.data import DistributedSampler


@dataclass
class Launch:
    gpu: int
    processes: int


def indices(data, launch):
    size = launch.processes
    sampler = DistributedSampler(data, size, launch.gpu, False)  # expect: local-rank-as-global
    return list(sampler)


def main():
    dist.init_process_group("gloo")
    launch = Launch(gpu=int(os.environ["LOCAL_RANK"]), processes=dist.get_world_size())
    print(indices(range(6), launch))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
