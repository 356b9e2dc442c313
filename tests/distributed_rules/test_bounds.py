"""Hard programs end, and plain ones cost nothing."""

import subprocess
import sys

RULES = "CDL211,CDL212,CDL213,CDL214,CDL215,CDL216,CDL217,CDL220,CDL221,CDL222"


def test_recursion_and_wide_call_graphs(cases):
    chain = "".join(
        f"def f{i}(x):\n"
        + "".join(f"    x = f{(i + step) % 60}(x) if x else x\n" for step in (0, 1, 2, 7))
        + "    return x\n"
        for i in range(60)
    )
    uses = (
        "model = f0(DDP(f1(net)))\n"
        "loader = f2(DistributedSampler(data))\n"
        "parts = f3(parts)\n"
        "dist.all_gather(parts, f4(x))\n"
        "dist.all_reduce(f5(x).float())\n"
        "f6(parts).backward()\n"
    )
    cases(RULES, chain + uses)


def test_a_plain_file_loads_none_of_the_analysis(tree):
    tree({"main.py": "import torch\nprint(torch.ones(2))\n"})
    code = (
        "import sys\nfrom codedag_lint.cli.main import main\n"
        f"main(['main.py', '--no-cache', '--select', '{RULES}'])\n"
        "assert not [m for m in sys.modules if m.endswith(('.operands', '.trails', '.retired'))]"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
