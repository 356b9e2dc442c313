import torch
import torch.distributed as dist
from torch import nn


class PairLoss(nn.Module):
    def forward(self, queries, keys):
        everyone = [torch.empty_like(keys) for _ in range(dist.get_world_size())]
        dist.all_gather(everyone, keys)  # expect: all-gather-drops-grad
        return (queries @ torch.cat(everyone).t()).logsumexp(dim=1).mean()


def main():
    dist.init_process_group("gloo")
    query_tower, key_tower = nn.Linear(3, 2), nn.Linear(3, 2)
    inputs = torch.ones(2, 3)
    criterion = PairLoss()
    criterion(query_tower(inputs), key_tower(inputs)).backward()
    print(key_tower.bias.grad is not None)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
