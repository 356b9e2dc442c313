"""A twin is a correct script that must give the same values on gloo and in the simulator."""

import json
import os
from pathlib import Path

import torch
import torch.distributed as dist

rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
after, before = (rank + 1) % size, (rank - 1) % size
_scenes = []


def scene(function):
    _scenes.append(function)
    return function


def own(*shape, dtype=torch.float32):
    """Small whole numbers, so that no order of summing changes a result."""
    count = torch.Size(shape).numel()
    return (torch.arange(count) % 5 + rank + 1).view(shape).to(dtype)


def _plain(tensor):
    tensor = tensor.detach().to_dense()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).tolist()


def play(script):
    """Writes what each scene returns to a file for this script and rank."""
    dist.init_process_group("gloo")
    results = {}
    for function in _scenes:
        torch.manual_seed(0)
        results[function.__name__] = json.loads(json.dumps(function(), default=_plain))
        dist.barrier()
    Path(f"{Path(script).stem}.{rank}.json").write_text(json.dumps(results))
    dist.destroy_process_group()
