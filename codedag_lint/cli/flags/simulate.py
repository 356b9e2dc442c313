"""The flags of `--simulate`."""

import argparse

from codedag_lint.cli.flags.kinds import whole_number


def add(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--nodes",
        type=whole_number,
        metavar="M",
        help="spread the ranks over M machines (default: 1)",
    )
    group.add_argument(
        "--gpus-per-node",
        type=whole_number,
        metavar="G",
        help="the GPUs of each machine (default: one for each of its ranks)",
    )
    group.add_argument(
        "--backend", choices=("lockstep", "fake"), help="all ranks (default), or just one of them"
    )
    group.add_argument(
        "--max-steps", type=whole_number, metavar="N", help="stop after N optimizer steps"
    )
    group.add_argument(
        "--rank", type=int, metavar="R", help="the rank that --backend fake plays (default: 0)"
    )
    group.add_argument(
        "--launcher", choices=("torchrun", "slurm"), help="whose variables the ranks are given"
    )
    group.add_argument(
        "--distinct-hash-seeds",
        action="store_true",
        help="start each rank as a new interpreter, with its own order of sets",
    )
