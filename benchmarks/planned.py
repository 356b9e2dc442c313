"""Plans whole pipelines with `--runtime`, and holds the plans and patches to their promises.

    OMP_NUM_THREADS=1 python benchmarks/planned.py [--device cpu] [--rounds 5] [SCRIPT ...]

Each script saves its results to the `.npz` file that is its first argument. With `--place-all`,
they must be the same traced, under the plan and under the patch. Then the measured plan is timed
beside the original, in turns and once warm: its one-off costs are shown apart. The clock is CPU
time on the CPU, and wall time on an accelerator. The exit code is 1 if a result differs, if a plan
is slower once warm, or if the audio features gain less than 1.5 times.
"""

import argparse
import contextlib
import io
import json
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from codedag_lint import PipelineMigrator

PROGRAMS = sorted((Path(__file__).parents[1] / "tests/pipelines/programs").glob("*.py"))
#: A time within this share of another is the same, for all that a clock can tell.
NOISE = 0.05
FEATURE_SPEED_UP = 1.5
PLAN = "codedag-out/plan.json"

Program = dict[str, Any]
Work = Callable[[], object]


def command(*words: str) -> Any:
    line = [sys.executable, "-m", "codedag_lint", "--output-format", "json", *words]
    return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


def is_same(name: str, tolerance: float) -> bool:
    with np.load(name) as ours, np.load("original.npz") as theirs:
        return ours.files == theirs.files and all(
            (ours[key].dtype, ours[key].shape) == (array.dtype, array.shape)
            and np.abs(ours[key].astype(float) - array).max()
            <= (tolerance * np.abs(array).max() if array.dtype.kind == "f" else 0)
            for key, array in theirs.items()
        )


def results(script: str, device: str) -> list[Any]:
    """Leaves the trace in `all`, and the script as it was."""
    subprocess.run([sys.executable, script, "original.npz"], check=True, capture_output=True)
    flags = ["--device", device, "--place-all", "--out", "all"]
    found = command("--runtime", script, *flags, "--", "traced.npz")
    counts = command("--run", script, "--plan", "all/plan.json", "--", "planned.npz")["calls"]
    promised = sum(stage["calls"] for stage in found["stages"] if stage["plan_device"])
    moved = sum(row["device"] for row in counts.values())
    subprocess.run(["git", "apply", "all/migration.patch"], check=True)
    subprocess.run([sys.executable, script, "patched.npz"], check=True, capture_output=True)
    subprocess.run(["git", "apply", "--reverse", "all/migration.patch"], check=True)
    same = [is_same("traced.npz", 0), is_same("planned.npz", 1e-5), is_same("patched.npz", 1e-5)]
    return [*same, f"{moved} of {promised}"]


def speed_up(script: str, part: Callable[[Program], Work], options: argparse.Namespace) -> float:
    clock = time.process_time if options.device == "cpu" else time.perf_counter
    migrator, original = PipelineMigrator.from_json(PLAN), part(runpy.run_path(script))
    with migrator:  # A plan's transforms are made as the script is loaded.
        planned = part(runpy.run_path(script))
    ratios = []
    for _ in range(options.rounds + 1):
        times = []
        for context, work in ((contextlib.nullcontext(), original), (migrator, planned)):
            with context, contextlib.redirect_stdout(io.StringIO()):
                start = clock()
                work()
                times.append(clock() - start)
        ratios.append(times[0] / times[1])
    return statistics.median(ratios[1:])


def features(program: Program) -> Work:
    rng = np.random.default_rng(0)
    waves = [program["make_utterance"](rng, 3) for _ in range(8)]

    def main() -> None:  # The plan's keys start with this name.
        for wave in waves * 8:
            program["vocoder_features"](wave)
            program["tagger_features"](wave)

    return main


def speed(script: str, options: argparse.Namespace) -> tuple[list[Any], list[str]]:
    """A row's cells, and the promises that it breaks."""
    found = command("--runtime", "all/trace.json", "--device", options.device)
    plan, tails = found["plan"], [each for each in found["tails"] if not each["plan_reason"]]
    if not (plan["moves"] or tails):
        return ["nothing", "", "", ""], []
    sys.argv = [script, "timed.npz"]
    whole, gain = speed_up(script, itemgetter("main"), options), plan["gain"]
    broken = [f"{script} is slower under its plan"] * (whole < 1 - NOISE)
    stage = ""
    if "def tagger_features" in Path(script).read_text():
        ratio = speed_up(script, features, options)
        broken += [f"the features of {script} gain too little"] * (ratio < FEATURE_SPEED_UP)
        stage = f"{ratio:.2f}"
    names = [name for move in plan["moves"] for name in move["names"]]
    names += [f"the tail from {each['first_step']}" for each in tails]
    once = gain["start_seconds"] + gain["warm_up_seconds"]
    return [", ".join(names), f"{whole:.2f}", stage, f"{once:.2f}"], broken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scripts", nargs="*", type=Path, default=PROGRAMS, metavar="SCRIPT")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    headers = ["Script", "Same traced", "Same planned", "Same patched", "Calls on the device"]
    headers += ["Measured plan moves", "Warm speed-up", "Of the features", "Paid once, s"]
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    failures = []
    for source in [each.absolute() for each in options.scripts]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            script = Path(shutil.copy(source, folder)).name
            same = results(script, options.device)
            cells, broken = speed(script, options)
        failures += broken + [f"the results of {script} differ"] * (False in same)
        print(f"| {' | '.join(map(str, [source.stem, *same, *cells]))} |", flush=True)
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
