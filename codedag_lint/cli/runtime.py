"""`--runtime`: checks the flags and the installation, before anything heavy is imported."""

import argparse
import gc

from codedag_lint.cli.running import require_fork, require_runtime


def run(args: argparse.Namespace) -> int:
    if args.ranks:
        require_fork("--runtime with --ranks")
    require_runtime("runtime", "numpy", "torch", "networkx", "psutil")
    from codedag_lint.cli.runtime_command import Command

    gc.enable()  # A run can take hours.
    return Command(args).run()
