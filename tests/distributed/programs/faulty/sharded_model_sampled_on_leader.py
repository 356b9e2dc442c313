import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard


@torch.no_grad()
def sample(model):
    return model(torch.zeros(1, 4)).argmax().item()


def main():
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2))
    fully_shard(model, mesh=mesh)
    if mesh.get_rank() == 0:
        print(sample(model))  # expect: rank-guarded-implicit-collective
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
