import torch
import torch.distributed as dist


class Trainer:
    def __init__(self):
        self._rank = dist.get_rank()

    @property
    def is_chief(self):
        return self._rank == 0

    @property
    def is_parallel(self):
        return dist.is_initialized() and dist.get_world_size() > 1

    def mean(self, value, synchronise=True):
        value = torch.tensor(value)
        if synchronise and self.is_parallel:
            dist.all_reduce(value)
            value /= dist.get_world_size()
        return value.item()

    def fit(self):
        loss = self.mean(1.0 / (self._rank + 1))
        if self.is_chief:
            print("loss", self.mean(loss, synchronise=False))


def main():
    dist.init_process_group("gloo")
    Trainer().fit()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
