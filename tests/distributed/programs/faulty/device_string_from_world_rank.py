import os

import torch
import torch.distributed as dist


class Worker:
    def __init__(self):
        self.index = int(os.environ["RANK"])
        torch.cuda.set_device(f"cuda:{self.index}")  # expect: global-rank-as-device
        self.device = torch.device("cuda")


if __name__ == "__main__":
    dist.init_process_group("nccl")
    dist.all_reduce(torch.ones(1, device=Worker().device))
    dist.destroy_process_group()
