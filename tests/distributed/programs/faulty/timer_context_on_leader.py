import io
import time

import torch
import torch.distributed as dist
from torch import nn


class SyncedTimer:
    def __enter__(self):
        dist.barrier()
        self.started = time.perf_counter()
        return self

    def __exit__(self, *error):
        self.elapsed = time.perf_counter() - self.started


def main():
    dist.init_process_group("gloo")
    model = nn.Linear(4, 4)
    if (me := dist.get_rank()) == 0:
        with SyncedTimer():  # expect: rank-guarded-collective
            torch.save(model.state_dict(), io.BytesIO())
    print("finished", me)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
