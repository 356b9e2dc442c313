"""One plan in force in this process, and in the processes that it starts."""

import os
import pickle
import sys
import threading
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from codedag_lint.catalog.errors import PlanError
from codedag_lint.catalog.opspec import StrategyType
from codedag_lint.migration import patching
from codedag_lint.migration.importing import ImportWatch, owner_is_loaded, slot_of
from codedag_lint.migration.patching import Slot
from codedag_lint.migration.placement import Placement
from codedag_lint.migration.redirect import Route
from codedag_lint.migration.routing import Router, Services
from codedag_lint.migration.spawning import inherited_config
from codedag_lint.tracing import user_code

_lock = threading.RLock()
_active: list["Session"] = []


def patched_slot(placement: Placement) -> Slot:
    """For a transform's class, what is patched is the call of its objects. Raises PlanError."""
    slot, spec = slot_of(placement.source), placement.spec
    if slot.is_fixed:
        raise PlanError(f"`{placement.source}` cannot be patched.")
    moves = spec.strategy in (StrategyType.MOVE_ONLY, StrategyType.PIPELINE_OP)
    is_class = isinstance(slot.original, type)
    if moves and is_class and not (placement.built_in and spec.kernel):
        return Slot(slot.original, "__call__")
    return slot


class Session:
    def __init__(self, placements: Sequence[Placement], services: Services) -> None:
        self.placements = placements
        self.services = services
        self._routes: list[tuple[Slot, Route]] = []
        self._waiting: list[Placement] = []
        self._watch: ImportWatch | None = None

    def start(self) -> None:
        """Imports the libraries and patches them all, or none. Raises PlanError."""
        slots = [patched_slot(placement) for placement in self.placements]
        with _lock:
            self._announce()
            try:
                for placement, slot in zip(self.placements, slots, strict=True):
                    self._attach(placement, slot)
                patching.rebind()
            except BaseException:
                self.stop()
                raise

    def start_lazily(self) -> None:
        """Patches each library once it is imported: a script may first set its variables."""
        with _lock:
            self._announce()
            self._waiting = list(self.placements)
            self._watch = ImportWatch([each.source for each in self._waiting], self._catch_up)
        self._catch_up()
        patching.rebind()

    def _catch_up(self) -> None:
        with _lock:
            loading = self._watch.loading if self._watch else ()
            ready = [each for each in self._waiting if owner_is_loaded(each.source, loading)]
            self._waiting = [each for each in self._waiting if each not in ready]
        for placement in ready:
            try:
                self._attach(placement, patched_slot(placement))
            except PlanError as error:
                warnings.warn(f"codedag: {error} It is not migrated.", RuntimeWarning, stacklevel=2)

    def _attach(self, placement: Placement, slot: Slot) -> None:
        def make_route(original: Any) -> Route:
            return Router(placement, slot, self.services, original).route

        with _lock:
            try:
                self._routes.append((slot, patching.attach(placement.source, slot, make_route)))
            except (TypeError, AttributeError) as error:
                raise PlanError(f"`{placement.source}` cannot be patched ({error}).") from None

    def _announce(self) -> None:
        _active.append(self)
        inherited_config()[__name__] = _Inheritance()

    def stop(self) -> None:
        with _lock:
            if self._watch:
                self._watch.remove()
            patching.detach(self._routes)
            self._routes, self._waiting = [], []
            _active.remove(self)
            if not _active:
                inherited_config().pop(__name__, None)


def _packed(placement: Placement) -> bytes:
    try:
        return pickle.dumps(placement)
    except Exception as error:
        warnings.warn(
            f"codedag: spawned workers run the original {placement.source}, because its OpSpec "
            f"or dispatcher cannot be pickled ({error}). Use functions defined in a module.",
            RuntimeWarning,
            stacklevel=2,
        )
        return b""


class _Inheritance:
    """Unpickling it, which a spawned process does before its work, starts the sessions there."""

    def __reduce__(self) -> tuple[Any, ...]:
        sessions = [(list(map(_packed, each.placements)), each.services) for each in _active]
        return partial(_resume, tuple(user_code.call_path(sys._getframe()))), (sessions,)


def _resume(path: tuple[str, ...], sessions: list[tuple[list[bytes], Services]]) -> _Inheritance:
    user_code.inherited = path
    for packed, services in sessions:
        Session([pickle.loads(each) for each in packed if each], services).start_lazily()
    return _Inheritance()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
