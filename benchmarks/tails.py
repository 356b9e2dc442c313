"""What `--fix` gains on a loader whose tail moves to the batch.

    python benchmarks/tails.py

Each round runs the original loop and the fixed one in turn, and the figure is the median ratio of
their times. A version that is batched by hand runs beside them. With a GPU, the loop sends each
batch there. The exit code is 1 if the fixed loop misses its target.
"""

import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader

PROGRAM = Path(__file__).parents[1] / "tests/pipelines/programs/normalise_loader.py"
ROUNDS, SAMPLES = 5, 320
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
#: By the number of workers.
TARGETS = {0: 3.0, 2: 3.0} if DEVICE.type == "cuda" else {0: 1.7, 2: 1.0}
#: Takes the place of the program's `main`, which would also write a file.
LOOP = """
def epoch(photos, workers, device):
    for images, _ in DataLoader(photos, batch_size=16, num_workers=workers):
        last = images.to(device)
    return last
"""


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def programs(folder: Path) -> tuple[ModuleType, ModuleType]:
    text = PROGRAM.read_text(encoding="utf-8").partition("def main():")[0] + LOOP
    text += "\n\ndef main(device):\n    return epoch(Photos(1), 0, device)\n"
    for name in ("original", "fixed"):
        (folder / f"{name}.py").write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "codedag_lint", "--fix", "--no-cache", "fixed.py"]
    subprocess.run(command, cwd=folder, capture_output=True, check=False)
    assert "ops.tail.DataLoader" in (folder / "fixed.py").read_text(encoding="utf-8")
    sys.path.insert(0, str(folder))
    return load(folder / "original.py"), load(folder / "fixed.py")


class Bytes:
    """The dataset as an expert would leave it."""

    def __init__(self, files: list[Any]) -> None:
        self.files = files

    def __len__(self) -> int:
        return SAMPLES

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = cv2.imdecode(self.files[index % 16], cv2.IMREAD_COLOR)
        assert image is not None
        image = cv2.cvtColor(cv2.resize(image, (384, 384)), cv2.COLOR_BGR2RGB)
        return torch.from_numpy(image), index


def by_hand(original: ModuleType, dataset: Any, workers: int) -> torch.Tensor:
    mean, std = (
        torch.from_numpy(e).view(3, 1, 1).to(DEVICE) for e in (original.MEAN, original.STD)
    )
    levels = torch.tensor([255.0], device=DEVICE)
    pins = DEVICE.type == "cuda"
    for images, _ in DataLoader(dataset, batch_size=16, num_workers=workers, pin_memory=pins):
        planes = images.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2).contiguous()
        last: torch.Tensor = planes.float().div_(levels).sub_(mean).div_(std)
    return last


def seconds(loop: Callable[[int], torch.Tensor], workers: int) -> float:
    start = time.perf_counter()
    loop(workers)[0, 0, 0, 0].item()
    return time.perf_counter() - start


def main() -> int:
    os.environ.pop("CODEDAG_DEVICE", None)
    model = torch.zeros(1, device=DEVICE)  # `auto` waits for the program to use its GPU.
    with tempfile.TemporaryDirectory() as folder:
        original, fixed = programs(Path(folder))
        before, after = original.Photos(SAMPLES), fixed.Photos(SAMPLES)
        loops: dict[str, Callable[[int], torch.Tensor]] = {
            "original": lambda workers: original.epoch(before, workers, model.device),
            "--fix": lambda workers: fixed.epoch(after, workers, model.device),
            "by hand": lambda workers: by_hand(original, Bytes(before.files), workers),
        }
        assert torch.equal(loops["original"](0), loops["--fix"](0))
        print(f"{'workers':<9}{'original':>12}{'--fix':>9}{'by hand':>9}{'target':>9}  on {DEVICE}")
        has_missed = False
        for workers, target in TARGETS.items():
            rounds = [[seconds(loop, workers) for loop in loops.values()] for _ in range(ROUNDS)]
            ours, theirs = (statistics.median(r[0] / r[i] for r in rounds) for i in (1, 2))
            each = 1000 * statistics.median(r[0] for r in rounds) / SAMPLES
            print(f"{workers:<9}{each:>9.2f} ms{ours:>8.2f}x{theirs:>8.2f}x{target:>8.1f}x")
            has_missed |= ours < target
    return has_missed


if __name__ == "__main__":
    sys.exit(main())
