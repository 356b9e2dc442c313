import os
import sys

import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    shard = torch.full((2,), float(dist.get_rank()))
    if int(os.environ.get("RANK", 0)) > 0:
        dist.destroy_process_group()
        sys.exit(0)  # expect: rank-early-exit
    shards = [torch.empty(2) for _ in range(dist.get_world_size())]
    dist.gather(shard, shards, dst=0)
    print(torch.cat(shards).tolist())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
