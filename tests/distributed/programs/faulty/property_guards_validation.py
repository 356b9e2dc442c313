import torch
import torch.distributed as dist


class Trainer:
    def __init__(self):
        self._rank = dist.get_rank()
        self.losses = []

    @property
    def is_chief(self):
        return self._rank == 0

    def _mean(self, values):
        mean = torch.tensor(values).mean()
        dist.all_reduce(mean)
        return mean.item() / dist.get_world_size()

    def summarise(self):
        print("loss", self._mean(self.losses))

    def fit(self, epochs):
        for epoch in range(epochs):
            self.losses.append(1.0 / (epoch + 1))
        if self.is_chief:
            self.summarise()  # expect: rank-guarded-collective


def main():
    dist.init_process_group("gloo")
    Trainer().fit(epochs=2)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
