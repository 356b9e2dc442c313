import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor


def main():
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    table = distribute_tensor(torch.ones(8, 2), mesh, [Shard(0)])
    whole = table.full_tensor()
    if mesh.get_rank() == 0:
        print(table.to_local().sum().item(), whole.sum().item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
