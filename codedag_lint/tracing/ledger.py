"""Follows arrays by identity. It keeps none alive, and an id that is used again misleads nobody."""

import os
import weakref
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

from codedag_lint.tracing.arrays import IMAGE, KINDS, NDARRAY, SCALAR, TENSOR, Unseen, inspect_array
from codedag_lint.tracing.events import Version
from codedag_lint.tracing.trace import Value

#: How many of the latest values that allow no weak reference are remembered.
_RECENT = 256


class Entry:
    __slots__ = ("anchor", "kind", "memory", "value", "versions")

    def __init__(self, kind: int, value: Value) -> None:
        self.kind = kind
        self.value = value
        #: An array shares this with its views. Its one item is the last write into any of them.
        self.memory: list[Version | None] = [None]
        self.versions: Sequence[Version] = ()
        #: The weak reference that removes this entry, or a scalar that must keep its id.
        self.anchor: object = None

    def current(self) -> Sequence[Version]:
        """Its own versions, and any later write through another view."""
        written = self.memory[0]
        if written is None or (self.versions and written.id <= self.versions[-1].id):
            return self.versions
        return (*self.versions, written)


class Ledger:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self._forget = self.entries.pop
        self._recent: deque[tuple[int, Entry]] = deque()
        self.renumber()

    def renumber(self, after: int = 0) -> None:
        """Ids rise within a process and across a fork, and no two processes share one."""
        self.next_id = count(((after >> 64) + 1 << 64) + (os.getpid() << 40)).__next__

    def find(self, array: Any) -> Entry | None:
        entry = self.entries.get(id(array))
        return entry if entry is not None and entry.kind == KINDS[type(array)] else None

    def add(self, array: Any, kind: int) -> Entry:
        """Describes the array anew."""
        key = id(array)
        value, base = inspect_array(array, kind)
        entry = self.entries.get(key)
        if entry is not None and entry.kind == kind <= IMAGE:
            entry.value = value
            return entry
        entry = Entry(kind, value)
        if base is not None and (held := KINDS[type(base)]) in (NDARRAY, TENSOR):
            owner = self.find(base) or self.add(base, held)
            entry.memory, entry.versions = owner.memory, owner.versions
        if kind > IMAGE:
            self._remember(array, entry)
        # torch swaps parameters when a module is moved or loaded, which a weak reference prevents.
        elif kind != TENSOR or type(array).__name__ != "Parameter":
            # A callback in Python would swallow a Ctrl-C that lands in it.
            entry.anchor = weakref.ref(array, partial(self._forget, key))
            self.entries[key] = entry
        return entry

    def _remember(self, value: Any, entry: Entry) -> None:
        entry.anchor = value if entry.kind == SCALAR else None
        self.entries[id(value)] = entry
        self._recent.append((id(value), entry))
        if len(self._recent) > _RECENT:
            old, stale = self._recent.popleft()
            if self.entries.get(old) is stale:
                del self.entries[old]

    def identify(self, temporary: Unseen, array: Any) -> None:
        """The temporary has turned out to be this array."""
        if known := self.find(temporary):
            entry = self.add(array, KINDS[type(array)])
            entry.versions = known.versions
            vars(known.value).update(vars(entry.value))

    def release(self, key: int) -> None:
        """`ndarray.resize` and `swap_tensors` refuse an array that has a weak reference."""
        if entry := self.entries.pop(key, None):
            entry.anchor = None

    def clear(self) -> None:
        for key in list(self.entries):
            self.release(key)
        self._recent.clear()
