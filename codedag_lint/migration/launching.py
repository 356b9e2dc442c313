"""Runs a script under a plan in a new interpreter, as `python SCRIPT` would run it."""

import builtins
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from codedag_lint.migration.placement import Placement
from codedag_lint.migration.routing import Services
from codedag_lint.migration.session import Session
from codedag_lint.migration.tally import Tally, read_counts

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
# The current folder must not shadow what is imported here. `run_script` puts the script's there.
_BOOTSTRAP = f"""\
import sys
if not sys.flags.safe_path: del sys.path[0]
if {_ROOT!r} not in sys.path: sys.path.append({_ROOT!r})
from {__name__} import run_script
run_script()"""


def launch(
    command: Sequence[str], placements: Sequence[Placement], rounded: Any, stdout: int | None
) -> tuple[int, dict[str, Any]]:
    """The exit code of a script with its arguments, and the counts of all its processes."""
    with tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True) as folder:
        with open(os.path.join(folder, "job"), "wb") as file:
            pickle.dump((placements, rounded), file)
        options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        arguments = [sys.executable, *options, "-c", _BOOTSTRAP, folder, *command]
        # The descriptors that the shell has opened, as for `<(...)`, are the script's.
        with subprocess.Popen(arguments, stdout=stdout, close_fds=False) as child, _relay(child):
            code = child.wait()
        return code if code >= 0 else 128 - code, read_counts(folder)


@contextmanager
def _relay(child: subprocess.Popen[bytes]) -> Iterator[None]:
    """Leaves it to the script what a signal means, and stays to report."""

    def pass_on(number: int, _frame: object) -> None:
        if number != signal.SIGINT or not _is_in_foreground():
            child.send_signal(number)

    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, pass_on) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    """If so, the terminal has sent its Ctrl-C to the script as well."""
    if sys.platform == "win32":
        return True
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def run_script() -> None:
    _, folder, *sys.argv = sys.argv
    with open(os.path.join(folder, "job"), "rb") as file:
        placements, rounded = pickle.load(file)
    path = os.path.abspath(sys.argv[0])
    loader = SourceFileLoader("__main__", path)
    bootstrap = sys.modules["__main__"]
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    if "__annotations__" in vars(bootstrap):
        main.__annotations__ = {}
    Session(placements, Services(Tally(folder), rounded)).start_lazily()
    if not sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        assert error.__traceback__
        error.__traceback__ = error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1)
