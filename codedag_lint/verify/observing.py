"""Prepares a process of the user's program: seeds, the recorder, and the same in its workers."""

import io
import os
import random
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from codedag_lint.migration import routing, transforming
from codedag_lint.migration.importing import ImportWatch
from codedag_lint.migration.resolving import Resolved
from codedag_lint.migration.session import Session
from codedag_lint.migration.spawning import Unpickled, inherited_config, send_ahead
from codedag_lint.tracing import scripts
from codedag_lint.verify import checkpoints, saving, stdin
from codedag_lint.verify.events import Kind
from codedag_lint.verify.job import PID, Job
from codedag_lint.verify.loaders import observe_loaders
from codedag_lint.verify.migrated import Observer, in_copy_of_ops
from codedag_lint.verify.places import Line
from codedag_lint.verify.recorder import Recorder

Patch = Callable[[Any], None]


class _Patcher(ImportWatch):
    """Patches a module once, as soon as the program has imported it."""

    def __init__(self, patches_for: Callable[[str], list[Patch]]) -> None:
        super().__init__((), lambda: None)
        self._patches_for = patches_for
        for name, module in list(sys.modules.items()):
            for patch in patches_for(name):
                patch(module)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if self._patches_for(name):
            self._watched.add(name)
        return super().find_spec(name, path, target)

    def execute(self, loader: Any, module: Any) -> None:
        name = module.__spec__.name
        super().execute(loader, module)
        for patch in self._patches_for(name):
            patch(module)


class _Process:
    """Unpickling it, which a spawned process does before its work, prepares that process."""

    def __init__(self, job: Job, name: str = "", deferring: Line | None = None) -> None:
        self._recorder = recorder = Recorder(job, name)
        recorder.thread.deferring = deferring
        self._observer = Observer(recorder)
        self._children = 0
        self._patches: dict[str, Patch] = {
            "multiprocessing.spawn": self._prepare_early,
            "numpy.random": lambda module: module.seed(self._seed),
            "torch": lambda module: module.manual_seed(self._seed),
            "torch.utils.data": lambda module: observe_loaders(module.DataLoader, recorder),
            **recorder.ordering.patches(),
        }
        self._savers = saving.patches(recorder)
        saving.observe_files(recorder)
        routing.observer = self._observer.leg
        checkpoints.collector = lambda value, name: recorder.note(Kind.CHECKPOINT, name, value)
        inherited_config()[__name__] = self
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._count_child, after_in_child=self._after_fork)
        random.seed(self._seed)
        _Patcher(self._patches_for)

    @property
    def _seed(self) -> int:
        """0 in the main process."""
        return zlib.crc32(self._recorder.process.encode())

    def _patches_for(self, name: str) -> list[Patch]:
        for tail, patch in self._observer.patches.items():
            if in_copy_of_ops(name, tail):
                return [patch]
        return [table[name] for table in (self._patches, self._savers) if name in table]

    def _count_child(self) -> None:
        self._children += 1

    def _child_name(self, number: int) -> str:
        return f"{self._recorder.process}.{number}".removeprefix(".")

    def _after_fork(self) -> None:
        self._recorder.begin(self._child_name(self._children))
        self._children = 0
        random.seed(self._seed)  # Python has just seeded it from the system.

    def _next_child(self) -> tuple[Any, ...]:
        recorder = self._recorder
        return recorder.job, self._child_name(self._children + 1), recorder.thread.deferring

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self._next_child()
        self._count_child()
        return _prepared, arguments

    def _prepare_early(self, spawn: Any) -> None:
        """This data is read before the script is imported, so the script's own seeds come later."""
        send_ahead(spawn, __name__, lambda: Unpickled(_prepared, *self._next_child()))


def _prepared(job: Job, name: str, deferring: Line | None) -> _Process:
    found: _Process | None = inherited_config().get(__name__)
    return found or _Process(job, name, deferring)


def _run(script: scripts.Script, resolved: Resolved, rounded: Any, job: Job) -> None:
    if job.patience:
        with suppress(OSError):  # The recorder reports a full disk.
            Path(job.folder, PID).write_text(str(os.getpid()), encoding="ascii")
    if job.copies_input:
        stdin.copy_as_it_is_read(job.folder)
    if isinstance(sys.stdout, io.TextIOWrapper):  # It is a pipe, but the user is watching.
        sys.stdout.reconfigure(line_buffering=True)
    _Process(job)
    Session(resolved.placements, routing.Services(rounded=rounded)).start_lazily()
    transforming.start(resolved.transforms if job.applies_transforms else ())
    with scripts.ending_as_python_does():
        scripts.execute(script, transforming.compiled)


def recorded(
    script: scripts.Script, resolved: Resolved, rounded: Any
) -> Callable[[Job], Callable[[], None]]:
    """Makes, for each job, what a new interpreter is to call."""
    return lambda job: partial(_run, script, resolved, rounded, job)
