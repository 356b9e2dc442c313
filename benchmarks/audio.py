"""Times librosa's spectral features beside the same calls through `ops`.

    OMP_NUM_THREADS=1 python benchmarks/audio.py [--device cpu] [--rounds 15] [--seconds 3]

Both sides take and return NumPy arrays, so every conversion and copy is counted. They take turns of
32 clips, singly or as a batch, and the table gives medians. `--turn 1` alternates single calls,
each of which then starts with cold caches. The clock is CPU time on the CPU, and wall time on an
accelerator. The results are compared first. Self-checks, which grow rare in a program, are off.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import librosa
import numpy as np
import torch

from codedag_lint import ops
from codedag_lint.ops import _dispatch, _selfcheck, _tolerance

RATE = 22050
BATCH = 32


def clips(seconds: float) -> Any:
    """Sweeps with harmonics, over noise."""
    rng = np.random.default_rng(0)
    t = np.arange(int(RATE * seconds)) / RATE
    phase = 2 * np.pi * rng.uniform(100, 400, (BATCH, 1)) * (t + t**2 / seconds)
    voice = sum(np.sin(k * phase) / k for k in range(1, 6))
    return (0.3 * voice + rng.normal(0, 0.01, phase.shape)).astype(np.float32)


def medians(calls: list[Callable[[], Any]], rounds: int, turn: int, device: str) -> list[float]:
    clock = time.process_time if device == "cpu" else time.perf_counter
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, taken in zip(calls, times, strict=True):
            start = clock()
            for _ in range(turn):
                call()
            taken.append((clock() - start) / turn)
    return [statistics.median(taken) for taken in times]


def cases(original: Any, migrated: Any, batch: Any) -> dict[str, list[Callable[[], Any]]]:
    def loop() -> list[Any]:
        return [original(y=clip) for clip in batch]

    return {
        "one clip": [partial(original, y=batch[0]), partial(migrated, y=batch[0])],
        f"array of {BATCH}": [lambda: np.stack(loop()), partial(migrated.batched, y=batch)],
        f"list of {BATCH}": [loop, partial(migrated.batched, y=list(batch))],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--turn", type=int, default=BATCH, help="single calls in each turn")
    parser.add_argument("--seconds", type=float, default=3, help="the length of a clip")
    options = parser.parse_args()
    os.environ["CODEDAG_DEVICE"] = options.device
    torch.set_num_threads(1)
    _dispatch.fall_back = _selfcheck.enabled = False
    batch = clips(options.seconds)

    print("| Function | Input | librosa, ms | ops, ms | Speed-up |\n|---|---|---|---|---|")
    for original, migrated in (
        (librosa.stft, ops.librosa.stft),
        (librosa.feature.melspectrogram, ops.librosa.feature.melspectrogram),
        (librosa.feature.mfcc, ops.librosa.feature.mfcc),
    ):
        for name, calls in cases(original, migrated, batch).items():
            if not _selfcheck.agrees(calls[1](), calls[0](), _tolerance.CLOSE):
                raise SystemExit(f"{original.__name__} differs for {name}")
            turn = options.turn if name == "one clip" else 1
            theirs, ours = medians(calls, options.rounds, turn, options.device)
            figures = f"{theirs * 1e3:.2f} | {ours * 1e3:.2f} | {theirs / ours:.2f}"
            print(f"| `{original.__name__}` | {name} | {figures} |")


if __name__ == "__main__":
    main()
