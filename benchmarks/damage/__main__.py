"""Fixes copies of installed packages, and looks for damage. Exits with 1 if it finds any.

    python -m benchmarks.damage [--keep FOLDER] [PACKAGE ...]

After `--fix --unsafe-fixes`, every file must compile, nothing but the fixes may have changed, and
a second run must change nothing. After `--fix` alone, the functions of albumentations and librosa
must give the results that they gave before, with the kernels running on the CPU.
A package in which the linter finds nothing to fix is fixed by force, as `forcing` explains.

scikit-image is only read, so `pip install --no-deps --target DIR scikit-image` and
`PYTHONPATH=DIR` are enough.
"""

import argparse
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

from benchmarks.damage.results import CALLS, difference
from benchmarks.damage.texts import damage

PACKAGES = ("torchvision", "albumentations", "librosa", "skimage")
LINTER, FORCING = "codedag_lint", "benchmarks.damage.forcing"
ROOT = Path(__file__).parents[2]


def python(folder: Path, *args: str, **variables: str) -> str:
    path = os.pathsep.join([str(folder), str(ROOT)])
    done = subprocess.run(
        [sys.executable, *args],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path, "CODEDAG_DEBUG": "1"} | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{' '.join(args)} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def lint(linter: str, copy: Path, *flags: str) -> str:
    common = ("--no-cache", "--isolated", "--exit-zero", "--output-format", "json")
    return python(copy.parent, "-m", linter, copy.name, *common, *flags)


def copied(package: Path, folder: Path) -> Path:
    shutil.rmtree(folder / package.name, ignore_errors=True)
    leave_out = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(package, folder / package.name, ignore=leave_out)


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def announced(linter: str, copy: Path) -> dict[Path, set[int]]:
    """The rows that the reported fixes edit."""
    rows: dict[Path, set[int]] = defaultdict(set)
    for finding in json.loads(lint(linter, copy, "--unsafe-fixes")):
        for edit in finding["fix"]["edits"] if finding["fix"] else ():
            span = range(edit["location"]["row"], edit["end_location"]["row"] + 1)
            rows[copy.parent / finding["filename"]].update(span)
    return rows


def check_texts(linter: str, copy: Path, rows: dict[Path, set[int]]) -> list[str]:
    before = contents(copy)
    lint(linter, copy, "--fix", "--unsafe-fixes")
    after = contents(copy)
    faults = [f"{path}: added or removed" for path in before.keys() ^ after.keys()]
    changed = [path for path in before if before[path] != after.get(path, before[path])]
    for path in changed:
        faults += [f"{path}: {each}" for each in damage(before[path], after[path], rows[path])]
    lint(linter, copy, "--fix", "--unsafe-fixes")
    again = contents(copy)
    faults += [f"{path}: a second run changed it" for path in again if again[path] != after[path]]
    faults += [] if changed else [f"{copy.name}: nothing was fixed, so nothing was checked"]
    sources = sum(path.suffix == ".py" for path in before)
    print(f"{copy.name}: {len(changed)} of {sources} files fixed, {len(faults)} faults")
    return faults


def check_results(linter: str, copy: Path) -> list[str]:
    def results(name: str) -> dict[str, object]:
        stored = copy.parent / f"{copy.name}-{name}.pickle"
        python(
            copy.parent,
            *("-m", "benchmarks.damage.results", copy.name, str(stored)),
            CODEDAG_DEVICE="cpu",
            CODEDAG_STATS=str(stats),
            NO_ALBUMENTATIONS_UPDATE="1",
        )
        return pickle.loads(stored.read_bytes())

    stats = copy.parent / f"{copy.name}-stats.json"
    before = results("before")
    lint(linter, copy, "--fix")
    after = results("after")
    found = {name: difference(before[name], after[name]) for name in before}
    faults = [f"{copy.name}: {name}: {what}" for name, what in found.items() if what]
    raising = sum(isinstance(result, type) for result in before.values())
    on_device = sum(counts["device"] for counts in json.loads(stats.read_text()).values())
    print(
        f"{copy.name}: {len(before) - len(faults)} of {len(before)} calls agree "
        f"({raising} raise), and kernels ran {on_device} times"
    )
    return faults if on_device else [*faults, f"{copy.name}: no kernel ran"]


def check(package: Path, folder: Path) -> list[str]:
    copy, linter = copied(package, folder / "unsafe"), LINTER
    if not (rows := announced(linter, copy)):
        print(f"{copy.name}: nothing to fix, so every known operation is fixed by force")
        linter = FORCING
        rows = announced(linter, copy)
    faults = check_texts(linter, copy, rows)
    if package.name in CALLS:
        faults += check_results(linter, copied(package, folder / "safe"))
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("packages", nargs="*", default=PACKAGES)
    parser.add_argument("--keep", help="leave the fixed copies in this folder")
    args = parser.parse_args()
    faults = []
    with nullcontext(args.keep) if args.keep else tempfile.TemporaryDirectory() as scratch:
        for name in args.packages:
            spec = find_spec(name)
            if spec is None or spec.origin is None:
                sys.exit(f"Install {name}, or name the packages to fix.")
            faults += check(Path(spec.origin).parent, Path(scratch).resolve())
    print(*faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
