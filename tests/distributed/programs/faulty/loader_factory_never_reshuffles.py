import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler


def make_loader(dataset):
    shards = DistributedSampler(dataset, shuffle=True, seed=3)  # expect: sampler-missing-set-epoch
    return DataLoader(dataset, batch_size=4, sampler=shards)


def run_epoch(loader):
    return [batch.tolist() for batch in loader]


def main():
    dist.init_process_group("gloo")
    loader = make_loader(torch.arange(32))
    history = []
    while len(history) < 2:
        history.append(run_epoch(loader))
    print(history[0] == history[1])
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
