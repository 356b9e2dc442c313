import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler


class Data:
    def __init__(self, dataset):
        self.sampler = DistributedSampler(dataset)
        self.loader = DataLoader(dataset, batch_size=4, sampler=self.sampler)

    def on_epoch_start(self, epoch):
        if hasattr(self.sampler, "set_epoch"):
            self.sampler.set_epoch(epoch)


def main():
    dist.init_process_group("gloo")
    data = Data(torch.arange(32))
    history = []
    for epoch in range(2):
        data.on_epoch_start(epoch)
        history.append([batch.tolist() for batch in data.loader])
    print(history[0] == history[1])
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
