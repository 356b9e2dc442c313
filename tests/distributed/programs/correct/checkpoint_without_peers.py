from pathlib import Path

import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_model_state_dict
from torch.nn.parallel import DistributedDataParallel


def main():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(nn.Linear(2, 2))
    if dist.get_rank() == 0:
        dcp.save(get_model_state_dict(model), checkpoint_id="latest", no_dist=True)
        print(Path("latest").is_dir())
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
