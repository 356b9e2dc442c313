"""The life of a rank's process: running the script, telling how it ended, and leaving."""

import atexit
import gc
import io
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from codedag_lint.simulator.cluster.training import Enough
from codedag_lint.simulator.flight import Flight
from codedag_lint.simulator.messages import Ended
from codedag_lint.simulator.sites import origin_of
from codedag_lint.tracing.scripts import own_traceback

_MAX_MESSAGE = 300


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_MESSAGE else f"{text[:_MAX_MESSAGE].rsplit(' ', 1)[0]} ..."


def _ending(error: BaseException) -> Ended:
    site = origin_of(error)
    if isinstance(error, Enough):
        return Ended(stopped=True)
    if not isinstance(error, SystemExit):
        text = _shortened(next(iter(str(error).strip().splitlines()), ""))
        return Ended(f"{type(error).__name__}{': ' if text else ''}{text}", site)
    if error.code in (None, 0):
        return Ended(None, site)
    said = f"exit code {error.code:d}" if isinstance(error.code, int) else f"exit: {error.code}"
    return Ended(_shortened(said), site)


@contextmanager
def telling_failure(flight: Flight) -> Iterator[None]:
    """For the user's code in a process. The host is told at once if that ends abruptly."""
    try:
        yield
        flight.conclude()
    except BaseException as error:
        if isinstance(error, Enough) or (isinstance(error, SystemExit) and not error.code):
            flight.conclude()
        flight.link.tell(_ending(error))
        if isinstance(error, Enough):
            flight.has_stopped = True
            raise SystemExit from None
        raise


def exit_code(error: BaseException) -> int:
    """Prints what the interpreter would."""
    if not isinstance(error, SystemExit):
        error.__traceback__ = own_traceback(error)
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    if error.code is None or isinstance(error.code, int):
        return error.code or 0
    sys.stderr.write(f"{error.code}\n")
    return 1


def say_goodbye(flight: Flight) -> None:
    flight.tell_unheeded()
    flight.link.tell(Ended())


def line_buffer() -> None:
    """A rank may be killed at any time, and what it has printed must be out by then."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True)


def leave(flight: Flight | None, code: int) -> NoReturn:
    """Ends a fork as an interpreter ends, less the half second that unloading torch takes."""
    try:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        # The host's objects are frozen, so these are the script's own.
        files = [each for each in gc.get_objects() if issubclass(type(each), io.IOBase)]
        for file in (*files, sys.stdout, sys.stderr):
            with suppress(Exception):
                file.flush()
        if flight:
            say_goodbye(flight)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)
