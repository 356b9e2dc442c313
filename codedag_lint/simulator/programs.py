"""Notices a script that starts its ranks as other programs, which cannot join the simulation."""

import os
import re
import shlex
import subprocess
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from codedag_lint.simulator.cluster.patching import Function, wrap
from codedag_lint.simulator.flight import Flight
from codedag_lint.simulator.messages import Remark, Started
from codedag_lint.simulator.sites import here, is_users

_PYTHON = re.compile(r"python[\d.]*")
_LAUNCHERS = frozenset({
    "deepspeed", "horovodrun", "mpiexec", "mpirun", "torch.distributed.launch",
    "torch.distributed.run", "torchrun",
})  # fmt: skip
_RANK_FLAG = re.compile(r"--((local|global|node)[-_])?rank(=.*)?")


def _words(command: Any) -> list[str]:
    parts = [command] if isinstance(command, str | bytes | os.PathLike) else command
    words = [os.fsdecode(each) for each in parts]
    try:
        return shlex.split(words[0]) if len(words) == 1 else words
    except ValueError:
        return words[0].split()


def _launcher(words: list[str]) -> str:
    """The launcher that a command runs, and does not merely name, or an empty string."""
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        name = os.path.basename(word)
        is_run = before in ("", "-m", "&&", "exec") or "=" in before
        if is_run and (name, after) == ("accelerate", "launch"):
            return "accelerate launch"
        if is_run and name in _LAUNCHERS and after not in ("--version", "--help"):
            return name
    return ""


def _is_scripts_own_call() -> bool:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    passed = (
        __file__,
        wrap.__code__.co_filename,
        subprocess.__file__,
        os.execvp.__code__.co_filename,
    )
    return is_users(next(each for each in files if each not in passed))


def watch(flight: Flight, variables: Callable[[], Mapping[str, str] | None]) -> None:
    """`variables()` are those that the host gave this process. None if it cannot be a launcher."""

    def check(command: Any, environment: Mapping[Any, Any] | None) -> None:
        own = variables()
        if own is None or flight.link.has_called:
            return
        words, given = _words(command), environment or os.environ
        is_python = any(_PYTHON.fullmatch(os.path.basename(word)) for word in words)
        is_renumbered = any(
            str(given.get(name)).isdecimal() and given[name] != own[name]
            for name in ("RANK", "LOCAL_RANK")
        )
        is_rank = is_python and (is_renumbered or any(map(_RANK_FLAG.fullmatch, words)))
        if (launcher := _launcher(words)) or is_rank:
            how = f"with `{launcher}`" if launcher else "as programs of their own"
            message = (
                f"starts the job's ranks {how}, and those are not simulated. "
                "Give --simulate the script that they run"
            )
            flight.remark(Remark("unsupported-operation", message, here(), fatal=True))
            raise NotImplementedError(f"The simulator cannot follow ranks that are started {how}.")
        if is_python and _is_scripts_own_call():
            scripts = (word for word in words if word.endswith(".py"))
            flight.link.tell(Started(os.path.basename(next(scripts, "python"))))

    @wrap(subprocess.Popen, "__init__")
    def start(original: Function, process: Any, args: Any, *values: Any, **options: Any) -> None:
        args = args if isinstance(args, str | bytes | os.PathLike) else list(args)
        check(args, options.get("env"))
        original(process, args, *values, **options)

    @wrap(os, "system")
    def system(original: Function, command: Any) -> Any:
        check(command, None)
        return original(command)

    def replace(original: Function, path: Any, argv: Any, *environment: Any) -> Any:
        check(argv, environment[0] if environment else None)
        return original(path, argv, *environment)

    wrap(os, "execv")(replace)
    wrap(os, "execve")(replace)
