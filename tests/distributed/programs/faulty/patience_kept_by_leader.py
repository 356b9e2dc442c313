import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


class Loop:
    def __init__(self, config):
        self.config = config
        self.model = DistributedDataParallel(nn.Linear(2, 1))
        self.stale = 0

    def step(self):
        self.model(torch.ones(4, 2)).mean().backward()

    def run(self):
        for _ in range(self.config["epochs"]):
            self.step()
            if self.config["rank"] == 0:
                self.stale += 1
                if self.stale >= self.config["patience"]:
                    return  # expect: rank-early-exit


def main():
    dist.init_process_group("gloo")
    Loop({"rank": dist.get_rank(), "epochs": 5, "patience": 2}).run()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
