import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler


def box_count(targets):
    count = targets.sum()
    dist.all_reduce(count)
    return count


def main():
    dist.init_process_group("gloo")
    boxes = torch.tensor([2, 1, 3, 0])
    loader = DataLoader(boxes, sampler=DistributedSampler(boxes, shuffle=False))
    for targets in loader:
        if targets.any():
            print(box_count(targets).item())  # expect: data-dependent-skip
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
