"""The flags of `--runtime`."""

import argparse

from codedag_lint.cli.flags.kinds import whole_number


def add(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--device", metavar="D", help="the device to plan for (default: cuda:0)")
    group.add_argument(
        "--gpus", type=whole_number, metavar="N", help="spread the device's work over N of them"
    )
    group.add_argument(
        "--place-all", action="store_true", help="move every supported call, whatever it costs"
    )
    group.add_argument(
        "--max-batches", type=whole_number, metavar="N", help="stop the script after N batches"
    )
    group.add_argument(
        "--device-profile", metavar="FILE", help="estimate from this profile of an absent device"
    )
