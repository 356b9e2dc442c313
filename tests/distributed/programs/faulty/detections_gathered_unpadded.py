import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler


def collect(rows):
    slots = [torch.zeros_like(rows) for _ in range(dist.get_world_size())]
    dist.all_gather(slots, rows)  # expect: shape-mismatch
    return torch.cat(slots)


def main():
    dist.init_process_group("gloo")
    scores = torch.tensor([0.9, 0.8, 0.7, 0.1])
    loader = DataLoader(scores, batch_size=2, sampler=DistributedSampler(scores, shuffle=False))
    for batch in loader:
        print(len(collect(batch[batch > 0.5])))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
