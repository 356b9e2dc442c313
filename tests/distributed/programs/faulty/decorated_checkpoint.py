import functools
import io

import torch
import torch.distributed as dist
from torch import nn


def rank_zero_only(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        if dist.get_rank() == 0:
            return function(*args, **kwargs)
        return None

    return wrapper


@rank_zero_only
def snapshot(model):
    buffer = io.BytesIO()
    torch.save(model.state_dict(), buffer)
    dist.barrier()  # expect: rank-guarded-collective
    print("saved")


def main():
    dist.init_process_group("gloo")
    snapshot(nn.Linear(3, 1))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
