"""Runs a user's script as `python SCRIPT` or `python -m MODULE` would, in a new interpreter."""

import builtins
import os
import pickle
import runpy
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType, TracebackType
from typing import NamedTuple

from codedag_lint.tracing.relay import wait_for

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
# The current folder must not shadow what is imported here. `run_as_main` sets the script's path.
_BOOTSTRAP = f"""\
import sys
if not sys.flags.safe_path: del sys.path[0]
if {_ROOT!r} not in sys.path: sys.path.append({_ROOT!r})
from {__name__} import do_job
do_job()"""

#: Makes the code of a script from its bytes and its path.
Compiler = Callable[[bytes, str], CodeType]


class Script(NamedTuple):
    #: A file's path, or a module's dotted name.
    name: str
    arguments: tuple[str, ...] = ()
    is_module: bool = False

    @property
    def words(self) -> list[str]:
        """What follows `python` in the command that runs it."""
        return [*(["-m"] if self.is_module else []), self.name, *self.arguments]


def launch(
    job: Callable[[], object],
    *,
    stdout: int | None = None,
    stderr: int | None = None,
    stdin: int | None = None,
    variables: Mapping[str, str] | None = None,
) -> int:
    """Calls a picklable `job` in a new interpreter. Returns the exit code that a shell would."""
    with tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True) as folder:
        path = os.path.join(folder, "job")
        with open(path, "wb") as file:
            pickle.dump(job, file)
        options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        start = partial(
            subprocess.Popen,
            [sys.executable, *options, "-c", _BOOTSTRAP, path],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env={**os.environ, **variables} if variables else None,
            close_fds=False,  # Those that the shell has opened, as for `<(...)`, are the script's.
        )
        code = wait_for(start)
        return code if code >= 0 else 128 - code


def do_job() -> None:
    with open(sys.argv[1], "rb") as file:
        job = pickle.load(file)
    job()


def _plain(source: bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


def execute(script: Script, compiler: Compiler = _plain) -> None:
    """Runs the script as `__main__` in this process, and raises what it raises.

    A module comes through the import system, and not through `compiler`.
    """
    bootstrap = sys.modules["__main__"]
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    if "__annotations__" in vars(bootstrap):
        main.__annotations__ = {}
    sys.argv = ["-m" if script.is_module else script.name, *script.arguments]
    path = os.path.abspath(script.name)
    if not sys.flags.safe_path:
        home = os.getcwd() if script.is_module else os.path.dirname(os.path.realpath(path))
        sys.path.insert(0, home)
    if script.is_module:
        runpy._run_module_as_main(script.name)  # type: ignore[attr-defined]
        return
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    exec(compiler(loader.get_data(path), path), vars(main))


def own_traceback(error: BaseException) -> TracebackType | None:
    """The error's traceback without the frames of ours that lead to the script."""
    entry, ours = error.__traceback__, os.path.join(_ROOT, "codedag_lint", "")
    while entry and entry.tb_frame.f_code.co_filename.startswith(ours):
        entry = entry.tb_next
    return entry


@contextmanager
def ending_as_python_does() -> Iterator[None]:
    """Prints an error that leaves the block as the interpreter would, and exits likewise."""
    try:
        yield
    except SystemExit:
        raise
    except BaseException as error:
        error.__traceback__ = own_traceback(error)
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1)
