"""Saves the real arguments of a few calls, so that a planner can make those calls again."""

import hashlib
import io
import os
import pickle
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from codedag_lint.tracing.arrays import IMAGE, KINDS, TENSOR, find_arrays, inspect_array
from codedag_lint.tracing.events import Spot
from codedag_lint.tracing.members import stored_attribute
from codedag_lint.tracing.naming import is_user_class
from codedag_lint.tracing.trace import Stage, Trace
from codedag_lint.tracing.user_code import is_user_file

#: Which calls of a stage are saved. They are apart, because neighbours are often alike.
_CALLS = (1, 2, 5)
_MAX_SAMPLE_BYTES = 128 << 20
#: Later samples leave room for the first of every other stage.
_MAX_BYTES_FOR_FIRST, _MAX_BYTES_FOR_LATER = 1 << 30, 256 << 20
#: Each process appends a byte to this file for each block that it saves.
_USED, _BLOCK_BYTES = "used", 4096


class Sample(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def _stem(stage: Spot | Stage, where: tuple[Any, ...]) -> str:
    key = stage.name, stage.path, where, stage.process, stage.in_loader
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:24]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is FunctionType:
            is_users = is_user_file(value.__code__.co_filename)
        else:
            is_users = is_user_class(value if issubclass(kind, type) else kind)
        if is_users:
            raise pickle.PicklingError("loading it would run the user's module")
        if KINDS[kind] == IMAGE and stored_attribute(value, "tile"):
            raise pickle.PicklingError("saving it would decode it ahead of its time")
        if KINDS[kind] == TENSOR:
            if not value.is_cpu:
                raise pickle.PicklingError("it is on a device")
            # A view would take all of its storage along.
            with sys.modules["torch"].no_grad():
                return value.detach().clone().__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return NotImplemented


def _sample(values: Iterable[tuple[str, Any]]) -> Sample:
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for keyword, value in values:
        if keyword in ("*", "**") and type(value) not in (tuple, list, dict):
            raise pickle.PicklingError("reading it could use it up")
        if keyword == "**":
            kwargs.update(value)
        elif keyword == "*":
            args += value
        elif keyword:
            kwargs[keyword] = value
        else:
            args.append(value)
    return Sample(tuple(args), kwargs)


class Sampler:
    """All processes share the folder, and so its bounds."""

    def __init__(self, folder: str, names: frozenset[str]) -> None:
        self.folder, self.names = folder, names
        self._calls: Counter[Spot] = Counter()
        #: The stages of which no more calls are wanted.
        self.finished: set[Spot] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, (self.folder, self.names)

    def save(self, spot: Spot, values: list[tuple[str, Any]]) -> None:
        self._calls[spot] += 1
        call = self._calls[spot]
        if call >= _CALLS[-1]:
            self.finished.add(spot)
        path = os.path.join(self.folder, f"{_stem(spot, spot.span[:5])}-{call}.sample")
        if call not in _CALLS or os.path.exists(path):
            return
        # Whatever an argument's own pickling raises, the call is only not a sample.
        with suppress(Exception):
            arrays = [array for _, value in values for array in find_arrays(value)]
            size = sum(inspect_array(each, KINDS[type(each)])[0].bytes for each in arrays)
            room = _MAX_BYTES_FOR_FIRST if call == 1 else _MAX_BYTES_FOR_LATER
            with open(os.path.join(self.folder, _USED), "ab") as used:
                room = min(room - used.tell() * _BLOCK_BYTES, _MAX_SAMPLE_BYTES)
                if size > room:
                    return
                data = io.BytesIO()
                _Pickler(data, protocol=4).dump(tuple(_sample(values)))
                if data.tell() <= room:
                    used.write(bytes(data.tell() // _BLOCK_BYTES + 1))
                    draft = Path(f"{path}.{os.getpid()}")
                    draft.write_bytes(data.getbuffer())
                    draft.replace(path)


def read_samples(folder: Path, trace: Trace) -> dict[int, list[Sample]]:
    """By the id of the stage. The folder holds pickles, so it must be this run's own."""
    found: dict[int, list[Sample]] = {}
    for stage in trace.stages:
        where = stage.filename, stage.row, stage.column, stage.end_row, stage.end_column
        for call in _CALLS:
            with suppress(Exception):
                data = (folder / f"{_stem(stage, where)}-{call}.sample").read_bytes()
                sample = Sample(*pickle.loads(data))
                found.setdefault(stage.id, []).append(sample)
    return found
