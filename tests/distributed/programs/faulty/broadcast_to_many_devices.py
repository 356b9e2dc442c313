import torch
from torch import distributed

distributed.init_process_group("gloo")
replicas = [torch.zeros(2)]
distributed.broadcast_multigpu(replicas, src=0)  # expect: removed-api
distributed.destroy_process_group()
