import torch
import torch.distributed as dist


class Topology:
    def __init__(self, width):
        self.group = None
        for first in range(0, dist.get_world_size(), width):
            members = list(range(first, first + width))
            group = dist.new_group(members)
            if dist.get_rank() in members:
                self.group, self.root = group, first

    def share(self, tensor):
        dist.broadcast(tensor, src=self.root, group=self.group)
        return tensor


def main():
    dist.init_process_group("gloo")
    print(Topology(width=1).share(torch.tensor(float(dist.get_rank()))).item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
