import os

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor


def main():
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    table = distribute_tensor(torch.ones(8, 2), mesh, [Shard(0)])
    verbose = os.environ["RANK"] == "0"
    if verbose:
        print(table.full_tensor().norm())  # expect: rank-guarded-implicit-collective
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
