import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard


def main():
    dist.init_process_group("gloo")
    model = nn.Linear(4, 2)
    fully_shard(model, mesh=init_device_mesh("cpu", (dist.get_world_size(),)))
    model(torch.ones(1, 4)).sum().backward()
    if dist.get_rank() == 0:
        print(sorted(model.state_dict()))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
