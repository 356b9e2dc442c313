"""Five DDP steps, start-up included: `--simulate` against torchrun with gloo, and at scale.

Usage: python benchmarks/simulation.py [--ranks 8] [--many 64] [--repeats 1]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SCRIPT = """\
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
layers = torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(5):
    optimizer.zero_grad()
    scores = model(torch.randn(32, 64))
    torch.nn.functional.cross_entropy(scores, torch.randint(10, (32,))).backward()
    optimizer.step()
if dist.get_rank() == 0:
    print(sum(each.abs().sum().item() for each in model.parameters()))
dist.destroy_process_group()
"""


class Run(NamedTuple):
    seconds: float
    checksum: float
    peak_bytes: int


def footprint(process: psutil.Process) -> int:
    """Shared pages are counted once, where the system can tell."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                memory = each.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
    return total


def run(words: list[str], folder: str, *, weigh: bool = False) -> Run:
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    variables = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
    command, start, peak = [sys.executable, "-m", *words], time.perf_counter(), 0
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE) as child:
        while weigh and child.poll() is None:
            peak = max(peak, footprint(psutil.Process(child.pid)))
            time.sleep(1)
        printed = child.communicate()[0]
    if child.returncode:
        sys.exit(f"`{' '.join(words)}` failed:\n{printed.decode()}")
    return Run(time.perf_counter() - start, float(printed), peak)


def simulation(ranks: int) -> list[str]:
    return ["codedag_lint", "--simulate", "train.py", "--ranks", str(ranks), "--quiet"]


def torchrun(ranks: int) -> list[str]:
    meeting = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    return ["torch.distributed.run", *meeting, f"--nproc-per-node={ranks}", "train.py"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=8)
    parser.add_argument("--many", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=1, help="the best of this many counts")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(SCRIPT)
        run(simulation(1), folder)  # Both sides then find torch's files in memory.
        pairs = [
            (run(torchrun(args.ranks), folder), run(simulation(args.ranks), folder))
            for _ in range(args.repeats)
        ]
        real, ours = map(min, zip(*pairs, strict=True))
        print(
            f"{args.ranks} ranks: torchrun {real.seconds:.1f} s, --simulate {ours.seconds:.1f} s, "
            f"{real.seconds / ours.seconds:.1f} times as fast. "
            f"The trained weights differ by {abs(ours.checksum / real.checksum - 1):.0e}."
        )
        many = run(simulation(args.many), folder, weigh=True)
        print(
            f"{args.many} ranks: --simulate {many.seconds:.1f} s, "
            f"{many.peak_bytes / 2**30:.1f} GiB at the highest sample."
        )


if __name__ == "__main__":
    main()
