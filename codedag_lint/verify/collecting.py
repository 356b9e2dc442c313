"""Writes a program's checkpoints to the folder that `CODEDAG_CHECKPOINTS` names."""

import json
import multiprocessing
import os
import re
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from codedag_lint.catalog.errors import PlanError, check_version
from codedag_lint.devices.extras import remedy
from codedag_lint.migration.frames import file_of
from codedag_lint.ops._locks import lock
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.values import parts

#: A header, and then a line for each file, in the order in which they were written.
MANIFEST = "checkpoints.jsonl"
_VERSION = 1
_MAX_NAME = 150
_PLAIN_NAME = re.compile(r"[\w%@.~-]+\.npy", re.ASCII)


def file_stem(name: str) -> str:
    """One plain file name for each text, whatever separators or dots that has."""
    stem = re.sub(r"^\.|^$", "%2E", quote(name, safe="", errors="backslashreplace"))
    if len(stem) > _MAX_NAME:
        return f"{stem[:_MAX_NAME]}~{sha256(stem.encode()).hexdigest()[:16]}"
    return stem


def read_manifest(path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Its header and its entries. Raises VerifyError."""
    try:
        # What follows the last line end was cut short.
        header, *entries = map(json.loads, path.read_bytes().split(b"\n")[:-1])
        check_version(header, _VERSION)
        if all(_PLAIN_NAME.fullmatch(e["file"]) and isinstance(e["name"], str) for e in entries):
            return header, entries
    except PlanError as error:
        raise VerifyError(f"{path}: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise VerifyError(f"{path} is not a list of checkpoints that codedag-lint wrote.")


def _this_run() -> str:
    """The same in a program and in its workers. A container gives each run the same process id."""
    parent = multiprocessing.parent_process()
    pid = parent.pid if parent else os.getpid()
    with suppress(OSError, IndexError):
        return f"{pid}-{Path(f'/proc/{pid}/stat').read_text().rpartition(')')[2].split()[19]}"
    return str(pid)


class Collector:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder).absolute()
        if (rank := os.environ.get("RANK", "")).isdecimal():
            self._folder /= f"rank{rank}"
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._calls: Counter[str] = Counter()
        self._has_started = self._has_warned = False

    def save(self, value: object, name: str) -> None:
        """A failure must not end the program. `--compare` reports the checkpoint as missing."""
        try:
            with self._lock:
                self._save(value, name)
        except (OSError, VerifyError, ModuleNotFoundError) as error:
            if not self._has_warned:
                self._has_warned = True
                message = f"codedag: cannot save the checkpoint {name!r}: {error}"
                message += f".{advice}" if (advice := remedy(error)) else ""
                warnings.warn(message, RuntimeWarning, stacklevel=3)

    def _save(self, value: object, name: str) -> None:
        import numpy as np

        self._calls[name] += 1
        call, process = self._calls[name], multiprocessing.current_process()._identity
        suffix = "".join(f"@p{each}" for each in process) + (f"@{call}" if call > 1 else "")
        caller = sys._getframe(3)
        where = {"filename": file_of(caller), "row": caller.f_lineno}
        if not (found := parts(value, objects=True)) and call == 1:
            message = f"codedag: the checkpoint {name!r} holds no array, number or text"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        for label, part in found.items():
            path = self._folder / f"{file_stem(name + label)}{suffix}.npy"
            entry = {"file": path.name, "name": name, "part": label, "call": call}
            entry |= {"dtype": part.dtype, **where}
            with self._manifest() as manifest, open(path, "xb") as file:
                manifest.write(json.dumps(entry) + "\n")
                np.save(file, part.array, allow_pickle=False)

    @contextmanager
    def _manifest(self) -> Iterator[IO[str]]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with open(self._folder / MANIFEST, "a", encoding="utf-8", buffering=1) as manifest:
            lock(manifest.fileno(), survives_reopening=True)
            if not self._has_started:
                self._start(manifest)
                self._has_started = True
            yield manifest

    def _start(self, manifest: IO[str]) -> None:
        """Removes the checkpoints of an earlier run, and no other file."""
        run = _this_run()
        if os.fstat(manifest.fileno()).st_size:
            header, entries = read_manifest(self._folder / MANIFEST)
            if header.get("run") == run:
                return
            for entry in entries:
                (self._folder / entry["file"]).unlink(missing_ok=True)
            manifest.truncate(0)
        manifest.write(json.dumps({"version": _VERSION, "run": run}) + "\n")
