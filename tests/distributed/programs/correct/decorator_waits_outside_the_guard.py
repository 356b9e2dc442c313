import functools
import io

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def leader_then_everyone(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        result = function(*args, **kwargs) if dist.get_rank() == 0 else None
        dist.barrier()
        return result

    return wrapper


@leader_then_everyone
def snapshot(model):
    torch.save(model.state_dict(), io.BytesIO())
    print("saved")


def main():
    dist.init_process_group("gloo")
    snapshot(DistributedDataParallel(nn.BatchNorm1d(3)))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
