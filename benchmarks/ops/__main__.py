"""Each kernel beside its original, and beside kornia or torchvision, as ratios from one run.

    python benchmarks/ops [--device D] [--side N] [TEXT ...]

Every time is from a host array to a host array, so copies are included. The self-check is off, as
it nearly always is in a long run. With TEXT, only the rows whose names contain one are timed.
"""

import argparse
import platform
import statistics
import warnings
from collections import defaultdict
from functools import partial, reduce

import cv2
import torch
from cases import Case, Inputs, case_for, original_of
from chain import chain
from timing import Clock
from twins import twin_of

from codedag_lint import ops
from codedag_lint.catalog.operations import operations
from codedag_lint.ops import _dispatch, _selfcheck
from codedag_lint.ops._reasons import Declined

BATCH = 32


def kernels(texts: list[str]) -> dict[str, _dispatch.Operation]:
    """The declared operations of the tables. Second names for one function are left out."""
    return {
        source: reduce(getattr, row.kernel.split("."), ops)
        for source, row in operations().items()
        if row.kernel and _dispatch.find(source)
        if not texts or any(text in source for text in texts)
    }


def compare(source: str, kernel: _dispatch.Operation, case: Case, clock: Clock) -> list[float]:
    """The original's seconds, then the speed-ups of the kernel and of the twin; again for a batch.

    An absent figure is 0.
    """
    original, twin = original_of(source), twin_of(source, clock.device)
    # A creator uses the device only for a result that stays there.
    options = {"device": clock.device, "approximate": True, "keep": not case.items}
    first = case.items[:1]
    alone = clock.seconds(partial(case.call, original, *first))
    figures = [alone, alone / clock.seconds(partial(case.call, kernel, *first, **options))]
    figures.append(alone / clock.seconds(partial(twin, first)) if twin else 0)
    if not case.items:
        return [*figures, 0, 0, 0]
    warm = partial(clock.seconds, is_warm=True)
    looped = warm(lambda: [case.call(original, item) for item in case.items])
    batched = warm(partial(case.call, kernel.batched, case.items, **options))
    by_twin = looped / warm(partial(twin, case.items)) if twin else 0
    return [*figures, looped, looped / batched, by_twin]


def line(name: str, figures: list[float]) -> str:
    cells = [
        "" if not figure else f"{figure:.3g}x" if index % 3 else f"{figure * 1000:.3f}"
        for index, figure in enumerate(figures)
    ]
    return f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("texts", nargs="*", metavar="TEXT")
    parser.add_argument("--device", help="default: the accelerator, or else the CPU")
    parser.add_argument("--side", type=int, default=256, help="of an image (default: 256)")
    given = parser.parse_args()
    present = torch.accelerator.current_accelerator(check_available=True)
    clock = Clock(torch.device(given.device or present or "cpu"))
    _selfcheck.enabled = _dispatch.fall_back = False
    warnings.simplefilter("ignore")

    inputs = Inputs(given.side, BATCH)
    print(
        f"{clock.name}, {platform.machine()}; torch {torch.__version__} on "
        f"{torch.get_num_threads()} threads, OpenCV {cv2.__version__} on {cv2.getNumThreads()}. "
        f"Images of {given.side} x {given.side}, clips of 3 s. Above 1x beats the original."
    )
    print(f"\n| Operation | One, ms | Kernel | Twin | {BATCH}, ms | Kernel | Twin |")
    print("|---" * 7 + "|")
    families, untimed = defaultdict(list), defaultdict(list)
    for source, kernel in kernels(given.texts).items():
        case = case_for(source, inputs)
        if case is None:
            untimed["no case in cases.py"].append(source)
            continue
        try:
            figures = compare(source, kernel, case, clock)
        except Declined as declined:
            untimed[declined.reason].append(source)
            continue
        families[source.partition(".")[0]].append(figures)
        print(line(source, figures), flush=True)
    for family, rows in families.items():
        columns = [list(filter(None, column)) for column in zip(*rows, strict=True)]
        medians = [statistics.median(c) if c and i % 3 else 0 for i, c in enumerate(columns)]
        print(line(f"**{family}**, median of {len(rows)}", medians))
    for reason, sources in untimed.items():
        print(f"\nNot timed ({reason}): {', '.join(sources)}")
    if not given.texts or "chain" in given.texts:
        print(f"\n{chain(BATCH, clock)}")


if __name__ == "__main__":
    main()
