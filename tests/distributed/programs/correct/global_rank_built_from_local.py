import os

import torch
import torch.distributed as dist
from torch.utils.data import DistributedSampler

per_node = int(os.environ["LOCAL_WORLD_SIZE"])
position = int(os.environ["GROUP_RANK"]) * per_node + int(os.environ["LOCAL_RANK"])
size = int(os.environ["WORLD_SIZE"])
dist.init_process_group("gloo", rank=position, world_size=size)
if torch.cuda.is_available():
    torch.cuda.set_device(dist.get_rank() % torch.cuda.device_count())
print(list(DistributedSampler(range(4), num_replicas=size, rank=position, shuffle=False)))
dist.destroy_process_group()
