import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler


def count_images_with_boxes(loader):
    count = torch.zeros((), dtype=torch.long)
    for targets in loader:
        if not targets.any():
            continue
        count += 1
    dist.all_reduce(count)
    return count.item()


def main():
    dist.init_process_group("gloo")
    boxes = torch.tensor([2, 1, 3, 0])
    sampler = DistributedSampler(boxes, shuffle=False)
    print(count_images_with_boxes(DataLoader(boxes, sampler=sampler)))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
