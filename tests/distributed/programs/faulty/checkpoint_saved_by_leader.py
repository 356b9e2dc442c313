import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn


class Checkpointer:
    def __init__(self, folder, enabled):
        self.folder = folder
        self.enabled = enabled

    def save(self, state):
        if self.enabled:
            dcp.save(state, checkpoint_id=self.folder)  # expect: rank-guarded-implicit-collective


def main():
    dist.init_process_group("gloo")
    checkpointer = Checkpointer("latest", enabled=dist.get_rank() == 0)
    checkpointer.save(nn.Linear(2, 2).state_dict())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
