"""What tracing costs in time, beside cProfile and viztracer, and in memory.

    python benchmarks/tracing.py
    python benchmarks/tracing.py --growth [--calls N]

The ways take turns, and a figure is the least CPU time of one over that of a plain run. The exit
code is 1 above 1.3 times on photos, 2 times on pure Python, or 1.5 times the memory for ten times
the samples. viztracer is left out if it is not installed.

`--growth` sets a million traced calls against 100,000, through the API (tracing, optimising and
drawing) and through the whole of `--runtime` (replays, plan, report and picture). It fails if
time or memory grows more than 12 times, and needs POSIX.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from workloads import growing, traced

from codedag_lint import EnhancedTracer
from codedag_lint.catalog.operations import all_operations
from codedag_lint.tracing.running import trace_script
from codedag_lint.tracing.scripts import Script

ROUNDS, SIZE = 7, 300
#: The limit for each program. No limit is promised for arrays of a few kilobytes.
LIMITS = {"photos": 1.3, "thumbnails": None, "arithmetic": 2.0, "calls": 2.0, "recursion": 2.0}
MEMORY_LIMIT = 1.5
#: For ten times the calls, with room for noise.
GROWTH_LIMIT = 12
#: The unit of `ru_maxrss`, in MiB.
RSS_UNIT = 1 / (1 << 20) if sys.platform == "darwin" else 1 / 1024


def under_python(options: list[str], *arguments: str) -> float:
    command = [sys.executable, *options, traced.__file__, *arguments]
    return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[0])


def as_script(*arguments: str) -> float:
    """As `--runtime` runs it, samples included."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryDirectory() as folder:
        script, names = Script(traced.__file__, arguments), frozenset(all_operations())
        trace_script(script, samples=Path(folder), sampled=names, stdout=output.fileno())
        output.seek(0)
        return float(output.read())


def seconds_of(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def in_block(name: str, size: int) -> None:
    with EnhancedTracer().tracing_context():
        getattr(traced, name)(size)


def ratios(name: str, peers: dict[str, list[str]]) -> dict[str, float]:
    arguments = name, str(SIZE)
    runs: dict[str, Callable[[], float]] = {
        "plain block": partial(seconds_of, partial(getattr(traced, name), SIZE)),
        "with block": partial(seconds_of, partial(in_block, name, SIZE)),
        "plain": partial(under_python, [], *arguments),
        "--runtime": partial(as_script, *arguments),
        **{peer: partial(under_python, options, *arguments) for peer, options in peers.items()},
    }
    rounds = [{way: run() for way, run in runs.items()} for _ in range(ROUNDS)]
    least = {way: min(each[way] for each in rounds) for way in runs}
    return {way: least[way] / least["plain block" if "block" in way else "plain"] for way in runs}


def written_in_block() -> float:
    """The ratio for photos whose loop stands in the `with` block itself, which is stepped."""
    ways = nullcontext, lambda: EnhancedTracer().tracing_context()
    runs = [partial(traced.inside, way, SIZE) for way in ways]
    plain, stepped = zip(*([seconds_of(run) for run in runs] for _ in range(ROUNDS)), strict=True)
    return min(stepped) / min(plain)


def peak_of(function: Callable[[], object]) -> int:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def memory(size: int) -> dict[str, float]:
    """The peak of Python's memory, less that of a plain run."""
    plain = peak_of(partial(traced.thumbnails, size))
    arguments = "thumbnails", str(size), "--memory"
    return {
        "with block": peak_of(partial(in_block, "thumbnails", size)) - plain,
        "--runtime": as_script(*arguments) - under_python([], *arguments),
    }


def through_api(program: Path) -> tuple[float, float]:
    command = [sys.executable, str(Path(traced.__file__).with_name("through_api.py")), program.name]
    done = subprocess.run(command, cwd=program.parent, stdout=subprocess.PIPE, check=True)
    seconds, size = map(float, done.stdout.split())
    return seconds, max(size * RSS_UNIT, 1)


def through_runtime(program: Path) -> tuple[float, float]:
    """The CPU time of all its processes, and the peak memory of the largest."""
    command = [
        sys.executable,
        "-m",
        "codedag_lint",
        "--runtime",
        program.name,
        "--place-all",
        "--quiet",
    ]
    with subprocess.Popen(command, cwd=program.parent) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"`--runtime` failed on {program.name}.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT


def growth(calls: int) -> bool:
    """Returns whether a limit is passed."""
    is_over = False
    print(f"{calls // 10:,} traced calls, against {calls:,} (limit {GROWTH_LIMIT}x)")
    for shape in growing.SHAPES:
        for way, run in (("API", through_api), ("--runtime", through_runtime)):
            found = []
            for size in (calls // 10, calls):
                with tempfile.TemporaryDirectory() as folder:
                    program = Path(folder, f"{shape}.py")
                    program.write_text(growing.program(shape, size))
                    found.append(run(program))
            (short, small), (long, large) = found
            print(
                f"{shape:<9}{way:<10} CPU {short:5.1f} s, {long:5.1f} s: {long / short:4.1f}x",
                f"  memory {small:4.0f} MiB, {large:4.0f} MiB: {large / small:4.1f}x",
                flush=True,
            )
            is_over |= max(long / short, large / small) > GROWTH_LIMIT
    return is_over


def overhead() -> bool:
    """Returns whether a limit is passed."""
    is_over = False
    with tempfile.TemporaryDirectory() as folder:
        peers = {"cProfile": ["-m", "cProfile", "-o", os.path.join(folder, "profile")]}
        if importlib.util.find_spec("viztracer"):
            # Its time to write the report is not counted, so the report is kept small.
            options = ["--quiet", "--tracer_entries", "10000", "-o", os.path.join(folder, "v.json")]
            peers["viztracer"] = ["-m", "viztracer", *options, "--"]
        ways = ["with block", "--runtime", *peers]
        print(f"{'Time':<12}", *(f"{way:>11}" for way in ways), f"{'limit':>7}")
        for name, limit in LIMITS.items():
            found = ratios(name, peers)
            print(f"{name:<12}", *(f"{found[way]:>10.2f}x" for way in ways), f"{limit or '':>7}")
            is_over |= bool(limit and max(found[way] for way in ways[:2]) > limit)
    print(f"Photos, with the loop written in the block itself: {written_in_block():.2f}x")
    few, many = memory(10), memory(100)
    for way in few:
        growth = many[way] / few[way]
        sizes = f"{few[way] / 1024:.0f} KiB for 200 samples, {many[way] / 1024:.0f} KiB for 2,000"
        print(f"Memory, {way}: {sizes}: {growth:.2f}x (limit {MEMORY_LIMIT})")
        is_over |= growth > MEMORY_LIMIT
    extra = seconds_of_start(as_script) - seconds_of_start(partial(under_python, []))
    print(f"Starting a traced script takes {extra:.2f} s more, once.")
    return is_over


def seconds_of_start(run: Callable[..., float]) -> float:
    before = os.times()
    for _ in range(ROUNDS):
        run("photos", "1")
    return (sum(os.times()[:4]) - sum(before[:4])) / ROUNDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--calls", type=int, default=1_000_000, help="at least 250,000")
    args = parser.parse_args()
    if args.calls < 250_000:
        parser.error("--calls must be at least 250,000")
    return int(growth(args.calls) if args.growth else overhead())


if __name__ == "__main__":
    sys.exit(main())
