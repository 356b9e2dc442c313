"""The counts in the closing line of a lint run."""

import pytest

from codedag_lint.analysis.distributed.uses import count_uses
from codedag_lint.analysis.project import Project


@pytest.fixture
def module(tree):
    def load(text):
        comm = "import torch.distributed as dist\nfrom torch.distributed import all_reduce"
        return Project().load(tree({"a.py": text, "comm.py": comm}) / "a.py")

    return load


@pytest.mark.parametrize(
    "text",
    [
        "import torch\ntorch.distributed.reduce(x)",
        "import torch.distributed as d\nd.reduce(x)",
        "from torch import distributed as d\nd.reduce(x)",
        "from torch import (\n  distributed,\n)\ndistributed.reduce(x)",
        "from torch.distributed import reduce\nreduce(x)",
        "from torch.distributed import *\nreduce(x)",
        "from torch.distributed.fsdp import FullyShardedDataParallel as FSDP\nFSDP(x)",
        "import functools, torch\nf = functools.partial(torch.distributed.reduce, dst=0)\nf(x)",
        "import torch.distributed as d\n(d.reduce if old else d.all_reduce)(x)",
        "from comm import dist\ndist.reduce(x)",
        "from comm import all_reduce as total\ntotal(x)",
    ],
)
def test_one_reduction(module, text):
    assert count_uses(module(text)) == {"reduction": 1}


def test_a_distance_is_not_the_module(module):
    assert not count_uses(module("import torch.distributed as dist\nlambda dist: dist.gather(0)"))


def test_a_file_without_a_sign_is_not_analysed(module):
    plain = module(
        '# Software distributed under the License is distributed "AS IS".\n'
        "import comm, torch\ndef f(x):\n    return torch.gather(comm.g(x))"
    )
    assert not count_uses(plain)
    assert "scopes" not in vars(plain) and not plain.touched


def test_a_lint_run_ends_with_the_counts(tree, cli):
    calls = "dist.all_reduce(1)\ndist.send(1)\ndist.recv(1)\n" + "dist.get_rank()\n" * 3
    tree({"a.py": f"import torch.distributed as dist\n{calls}"})
    result = cli("--no-cache", "--select", "CDL0")
    last = (result.out + result.err).splitlines()[-1]
    assert last == "torch.distributed uses: 1 reduction, 2 data movement, 3 control."
