import textwrap

import pytest

HEAD = """\
import os
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, DistributedSampler
"""


def _program(body):
    return HEAD + textwrap.dedent(body)


@pytest.fixture
def cases(marked):
    """As `marked`, for programs that are separated by `# ---` and get the usual imports."""

    def run(rule, text):
        bodies = textwrap.dedent(text).split("# ---\n")
        return marked(rule, {f"case_{i}.py": _program(body) for i, body in enumerate(bodies)})

    return run


@pytest.fixture
def fixed(lint, tmp_path):
    """The program after `--fix`, less the usual imports, and the findings that are left."""

    def run(rule, body, *options):
        left = lint(_program(body), "--select", rule, "--fix", *options)
        return (tmp_path / "main.py").read_text().removeprefix(HEAD), left

    return run
