import torch
import torch.distributed as dist


def context():
    return {"leader": dist.get_rank() == 0, "size": dist.get_world_size()}


class Meter:
    def __init__(self):
        self.state = torch.zeros(2)

    def add(self, value):
        self.state += torch.tensor([value, 1.0])

    def global_mean(self):
        state = self.state.clone()
        dist.all_reduce(state)
        return (state[0] / state[1]).item()
