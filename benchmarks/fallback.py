"""What a plan costs when no call of it can run on a device.

    python benchmarks/fallback.py

Each round times a few samples with the plan and without it, and the figure is the median ratio of
CPU times. The exit code is 1 if a pipeline is more than 3% slower.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from codedag_lint import DefaultStrategyRegistry, PipelineMigrator
from codedag_lint.catalog.plan import parse_plan
from codedag_lint.migration.resolving import Resolver
from codedag_lint.migration.routing import Services
from codedag_lint.migration.session import Session
from codedag_lint.migration.tally import Tally

LIMIT = 0.03
ROUNDS, SAMPLES = 150, 20
FUNCTIONS = (
    *("cv2.cvtColor", "cv2.resize", "cv2.flip", "cv2.GaussianBlur"),
    *("numpy.clip", "numpy.ascontiguousarray"),
)
PLANS = {
    "absent GPU": dict.fromkeys(FUNCTIONS, "cuda:99"),
    "`off`": dict.fromkeys(FUNCTIONS, "off"),
    "`off`, by call path": {f"load->augment->{name}": "off" for name in FUNCTIONS},
}
MEAN = np.float32([0.485, 0.456, 0.406])
COARSE = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
JPEG = cv2.imencode(".jpg", cv2.resize(COARSE, (500, 375), interpolation=cv2.INTER_CUBIC))[1]


def augment(image: np.ndarray) -> np.ndarray:
    image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    image = cv2.flip(cv2.resize(image, (224, 224)), 1)
    image = cv2.GaussianBlur(image, (3, 3), 0)
    image = np.clip(image.astype(np.float32) / 255 - MEAN, -0.4, 0.4)
    return np.ascontiguousarray(image.transpose(2, 0, 1))


def load() -> np.ndarray:
    return augment(cv2.imdecode(JPEG, cv2.IMREAD_COLOR))


def seconds_each() -> float:
    load()
    return timeit.timeit(load, number=SAMPLES, timer=time.process_time) / SAMPLES


def slowdown(plan: dict[str, str], tally: Tally) -> tuple[float, float]:
    """The share of time added, counting as `--run` counts, and the seconds of a plain sample."""
    resolver = Resolver(DefaultStrategyRegistry(), "off", [])
    placements = resolver.resolve(parse_plan({"context_device_map": plan})).placements
    pairs = []
    for _ in range(ROUNDS):
        plain = seconds_each()
        session = Session(placements, Services(tally))
        session.start()
        planned = seconds_each()
        session.stop()
        pairs.append((planned / plain - 1, plain))
    ratios, plains = zip(*pairs, strict=True)
    return statistics.median(ratios), statistics.median(plains)


def microseconds_added(call: Callable[[], object]) -> float:
    def best() -> float:
        return min(timeit.repeat(call, number=2000, repeat=30)) / 2000 * 1e6

    plain = best()
    with PipelineMigrator(PLANS["`off`"]):
        return best() - plain


def seconds_to_start(folder: Path) -> float:
    (folder / "empty.py").write_text("")
    (folder / "plan.json").write_text(json.dumps({"context_device_map": PLANS["`off`"]}))

    def best(*arguments: str) -> float:
        def run() -> None:
            subprocess.run([sys.executable, *arguments], cwd=folder, check=True)

        return min(timeit.repeat(run, number=1, repeat=7))

    planned = best("-m", "codedag_lint", "-q", "--run", "empty.py", "--plan", "plan.json")
    return planned - best("empty.py")


def main() -> int:
    os.environ.pop("CODEDAG_DEVICE", None)
    warnings.filterwarnings("ignore", "codedag")
    cv2.setNumThreads(1)
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        tally = Tally(folder)
        for name, plan in {"empty plan (noise)": {}, **PLANS}.items():
            added, plain = slowdown(plan, tally)
            worst = max(worst, added)
            print(f"{name:22} {added:+.1%} of {plain * 1e3:.2f} ms a sample", flush=True)
        print(f"--run's start          {seconds_to_start(Path(folder)):+.2f} s")
    tiny = np.zeros((2, 2), np.uint8)
    in_library = eval(compile("lambda: np.clip", np.__file__, "eval"))
    print(f"one call               {microseconds_added(lambda: cv2.flip(tiny, 1)):+.2f} µs")
    print(f"a library's look-up    {microseconds_added(in_library):+.2f} µs")
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
