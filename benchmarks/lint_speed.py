"""CPU time and memory of codedag-lint beside flake8, TorchFix and ruff, in one run. POSIX only.

    python benchmarks/lint_speed.py --flake8 ENV/bin/flake8 --torchfix ENV/bin/torchfix [PATH ...]

The default paths are the installed torchvision and albumentations. flake8 must come from an
environment without plugins, and TorchFix pins an older libcst, so each needs one of its own.
`--torch` adds the whole of the installed torch, which takes some minutes.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(command: list[str], folder: Path) -> Cost:
    """User and system time, with that of child processes."""
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        text = errors.read().decode(errors="replace")
    if os.waitstatus_to_exitcode(status) not in (0, 1) or "Traceback" in text:
        sys.exit(f"{command[0]} failed:\n{text[-2000:]}")
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_megabyte)


def compare(commands: dict[str, list[str]], folder: Path, rounds: dict[str, int]) -> None:
    """The tools take turns, so that a change in the machine's load falls on all of them."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for turn in range(max(rounds.values())):
        for name, command in commands.items():
            if turn < rounds[name]:
                costs[name].append(cost(command, folder))
    seconds = {name: statistics.median(c.seconds for c in runs) for name, runs in costs.items()}
    for name, runs in costs.items():
        ratio = seconds[name] / seconds["codedag-lint"]
        peak = max(each.megabytes for each in runs)
        print(
            f"  {name:<13}{seconds[name]:8.3f} s {ratio:6.1f}x {peak:5.0f} MB  ({len(runs)} runs)"
        )


def installed(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        sys.exit(f"Install {name}, or name the folders to lint.")
    return Path(spec.origin).parent


def beside_this_python(program: str) -> str:
    return str(Path(sys.executable).with_name(program))


def copy(paths: Iterable[Path], folder: Path) -> None:
    for path in paths:
        for file in path.rglob("*.py"):
            target = folder / path.name / file.relative_to(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    files = list(folder.rglob("*.py"))
    lines = sum(len(file.read_bytes().splitlines()) for file in files)
    print(f"{len(files)} files, {lines:,} lines")


def compare_warm(folder: Path, rounds: int) -> None:
    print("From the cache, beside ruff without its own")
    ours = [beside_this_python("codedag-lint"), "."]
    ruff = [beside_this_python("ruff"), "check", "--isolated", "--no-cache", "."]
    time.sleep(2)  # A file that has only just been written is not cached.
    cold = cost(ours, folder)
    print(f"  {'filling it':<13}{cold.seconds:8.3f} s {'':7} {cold.megabytes:5.0f} MB")
    commands = {"codedag-lint": ours, "ruff": ruff}
    compare(commands, folder, dict.fromkeys(commands, rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--flake8", required=True, type=os.path.abspath)
    parser.add_argument("--torchfix", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--torch", action="store_true")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip compiles what it installs.
    ours = [beside_this_python("codedag-lint"), "--no-cache"]
    flake8 = [args.flake8, "--isolated"]

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        copy(args.paths or map(installed, ("torchvision", "albumentations")), folder)
        commands = {"codedag-lint": [*ours, "."], "flake8": [*flake8, "--jobs=1", "."]}
        if args.torchfix:
            commands["TorchFix"] = [args.torchfix, "--jobs=1", "."]
        compare(commands, folder, dict.fromkeys(commands, args.rounds) | {"TorchFix": 1})

        print("The same in ten copies, as one project")
        with tempfile.TemporaryDirectory() as larger:
            for number in range(10):
                shutil.copytree(folder, Path(larger, f"copy{number}"))
            commands = {"codedag-lint": [*ours, "."], "ten times": [*ours, larger]}
            Path(larger, "pyproject.toml").touch()
            compare(commands, folder, {"codedag-lint": args.rounds, "ten times": 2})

        compare_warm(folder, args.rounds)

        print("One small file with no candidates")
        (folder / "small.py").write_text("import os\n\nprint(os.getcwd())\n")
        commands = {"codedag-lint": [*ours, "small.py"], "flake8": [*flake8, "small.py"]}
        compare(commands, folder, dict.fromkeys(commands, 5 * args.rounds))

    if args.torch:
        with tempfile.TemporaryDirectory() as temporary:
            copy([installed("torch")], Path(temporary))
            compare_warm(Path(temporary), args.rounds)


if __name__ == "__main__":
    main()
