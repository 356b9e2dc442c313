"""The flags of `--verify` and `--compare`."""

import argparse

from codedag_lint.cli.flags.kinds import amount, whole_number


def add(group: argparse._ArgumentGroup) -> None:
    for flag, word in (("--rtol", "relative"), ("--atol", "absolute")):
        group.add_argument(
            flag, type=amount, help=f"{word} tolerance (default: 1e-3 for floats, 0 for integers)"
        )
    group.add_argument(
        "--dtype", help="the element type of the raw files that --compare reads (default: float32)"
    )
    group.add_argument(
        "--max-disk",
        type=whole_number,
        metavar="MIB",
        help="the disk space for all that --verify records (default: 1024)",
    )
