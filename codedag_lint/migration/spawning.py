"""The two ways to tell a process that multiprocessing spawns what to do before its work."""

import multiprocessing
from collections.abc import Callable
from pathlib import Path
from typing import Any

_ROOT = str(Path(__file__).parents[2])


class Unpickled:
    """Unpickling it makes a call."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._call = function, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def inherited_config() -> dict[str, Any]:
    """multiprocessing copies this into each new process, and pickles it for one that it spawns."""
    return multiprocessing.current_process()._config  # type: ignore[attr-defined,no-any-return]


def send_ahead(spawn: Any, key: str, make: Callable[[], Unpickled | None]) -> None:
    """Each new process makes the call before it imports the script, and before it has its path."""
    preparation = spawn.get_preparation_data

    def with_call(name: str) -> Any:
        path, call = Unpickled(exec, f"import sys; sys.path.append({_ROOT!r})", {}), make()
        return preparation(name) | ({key: (path, call)} if call else {})

    spawn.get_preparation_data = with_call
