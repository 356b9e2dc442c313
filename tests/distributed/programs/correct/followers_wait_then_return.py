import io

import torch
import torch.distributed as dist
from torch import nn


def save(model):
    if dist.get_rank():
        dist.barrier()
        return
    try:
        torch.save(model.state_dict(), io.BytesIO())
        print("saved")
    finally:
        dist.barrier()


def main():
    dist.init_process_group("gloo")
    save(nn.Linear(2, 2))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
