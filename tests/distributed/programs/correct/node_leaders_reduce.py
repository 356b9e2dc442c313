import os

import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    per_node = int(os.environ["LOCAL_WORLD_SIZE"])
    leaders = dist.new_group(list(range(0, dist.get_world_size(), per_node)))
    nodes = torch.ones(())
    if int(os.environ["LOCAL_RANK"]) == 0:
        dist.all_reduce(nodes, group=leaders)
        print(nodes.item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
