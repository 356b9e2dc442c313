"""The entry point: chooses the mode, and turns the ways it can end into exit codes."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from codedag_lint.cli.arguments import parse_arguments
from codedag_lint.cli.parser import SCRIPT_MODES
from codedag_lint.linter.errors import UsageError
from codedag_lint.reporting.terminal import printable

# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def _run(args: argparse.Namespace) -> int:
    """Each mode is imported on demand, to keep the start short."""
    for mode in (*SCRIPT_MODES, "compare", "devices", "classify"):
        if getattr(args, mode) not in (None, False):
            code: int = import_module(f"{__package__}.{mode}").run(args)
            return code
    if args.explain is not None or args.list_rules or args.list_ops:
        from codedag_lint.cli import reference

        return reference.run(args)
    from codedag_lint.cli import lint

    return lint.run(args)


def _discard_output() -> None:
    """Python flushes stdout at exit, and would report the same failure again."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str) -> int:
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Collections that scan the trees cost more than parsing them. `Project.trim` collects instead.
    collecting = gc.isenabled()
    gc.disable()
    try:
        code = _run(parse_arguments(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return code
    except UsageError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except OSError as error:
        _discard_output()
        return _fail(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")
    finally:
        if argv is None:
            gc.freeze()  # The process is about to end, so spare it a last scan.
        if collecting:
            gc.enable()
