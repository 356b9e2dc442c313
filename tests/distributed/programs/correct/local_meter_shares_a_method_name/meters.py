import torch
import torch.distributed as dist


class LocalMeter:
    def __init__(self, amount):
        self.amount = amount

    def value(self):
        return self.amount


class GlobalMeter(LocalMeter):
    def value(self):
        amount = torch.tensor(self.amount)
        dist.all_reduce(amount)
        return amount.item()
