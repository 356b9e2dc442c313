"""Carries what a script has set about its threads and devices to the process that replays it."""

import atexit
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_FILE = "conditions.json"
_SUFFIXES = ("_NUM_THREADS", "_VISIBLE_DEVICES")


class Conditions(NamedTuple):
    variables: dict[str, str]
    #: Of torch. None if the script did not import it.
    threads: int | None = None


def watch(folder: Path, then: Callable[[], object] | None) -> None:
    """For the script's process, before the script."""
    atexit.register(_note, folder / _FILE, os.getpid())
    if then:
        then()


def _note(path: Path, pid: int) -> None:
    if os.getpid() != pid:
        return
    variables = {name: value for name, value in os.environ.items() if name.endswith(_SUFFIXES)}
    count = getattr(sys.modules.get("torch"), "get_num_threads", None)
    with suppress(OSError, TypeError):
        path.write_text(json.dumps(Conditions(variables, count and count())))


def noted(folder: Path) -> Conditions:
    """A script that was killed has left none."""
    try:
        return Conditions(*json.loads((folder / _FILE).read_bytes()))
    except (OSError, ValueError):
        return Conditions({})
