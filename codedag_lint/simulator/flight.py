"""The calls that a rank has in flight."""

import linecache
import os
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import torch

from codedag_lint.simulator import tensors
from codedag_lint.simulator.cluster import cuda, training
from codedag_lint.simulator.gathers import Gathers
from codedag_lint.simulator.handles import Handle, Output
from codedag_lint.simulator.link import Echo, Link
from codedag_lint.simulator.messages import Call, Remark, Result, Site
from codedag_lint.simulator.races import Races
from codedag_lint.simulator.sites import here

#: C++ may wait on a handle again after Python has let go of it, and would then hang.
_KEPT_HANDLES = 4096
_UNLOADS_PER_CALL = 8


def _is_next(first: Site, second: Site) -> bool:
    """Whether no code stands between the two calls."""
    if not first.lines:
        return False
    filename, end = first.lines[0].filename, first.lines[0].end_row or first.lines[0].row
    return any(
        all(linecache.getline(filename, n).strip()[:1] in "#" for n in range(end + 1, line.row))
        for line in second.lines
        if line.filename == filename and line.row > end
    )


def _covers(waited: Call, site: Site, earlier: Call) -> bool:
    """Whether to wait for one call, at `site`, is a way to wait for an earlier one."""
    if earlier.group != waited.group:
        return False
    if waited.on_stream and not site.api:  # The script itself calls `wait`.
        return not earlier.is_p2p or earlier.site == waited.site
    return waited.operation == "barrier" and not earlier.is_p2p and _is_next(earlier.site, site)


class Flight:
    """Results reach their tensors only when they are waited for, so every run is alike."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self._pending: dict[int, Handle] = {}
        #: The script's own calls that it has yet to wait for. torch drops some on purpose.
        self._owed: dict[int, Call] = {}
        self._unheeded: dict[int, Handle] = {}
        self._kept: deque[Handle] = deque(maxlen=_KEPT_HANDLES)
        #: Finished handles that still hold their tensors.
        self._laden: deque[Handle] = deque()
        self._remarks: set[Remark] = set()
        self._races = Races(self.remark)
        self._gathers = Gathers()
        #: Collects the handles of a coalescing block.
        self.batch: list[Handle] | None = None
        #: The rank has made `--max-steps` steps.
        self.has_stopped = False
        os.register_at_fork(after_in_child=self._pending.clear)
        os.register_at_fork(after_in_child=self._owed.clear)

    def start(self, call: Call, inputs: Sequence[torch.Tensor], outputs: list[Output]) -> Handle:
        training.communicates(call)
        self._unload()
        if not call.is_p2p:
            self._await_inputs(call, inputs)
        cuda.communicates([*inputs, *(output.tensor for output in outputs)])
        number = self.link.post(call, [tensors.to_bytes(tensor) for tensor in inputs])
        handle = self._pending[number] = self._unheeded[number] = Handle(
            self, number, call, outputs
        )
        if call.site.direct:
            self._owed[number] = call
            if call.is_async:
                self._races.lend(number, call, inputs, handle.result())
            if call.operation == "all_gather":
                self._gathers.watch(call.site, inputs, handle.result())
            if tensors.any_overlap(handle.extents):
                message = f"writes the parts of `{call.operation}` to one tensor, which keeps one"
                self.remark(Remark("aliased-outputs", message, call.site))
        if self.batch is not None:
            self.batch.append(handle)
        if isinstance(self.link, Echo):
            self._fetch(handle, call.site)
        return handle

    def _await_inputs(self, call: Call, inputs: Sequence[torch.Tensor]) -> None:
        """A group's collectives run in order, so one may read what an earlier one writes."""
        read = list(map(tensors.extent, inputs)) if self._pending else []
        for earlier in list(self._pending.values()):
            feeds = any(a < d and c < b for a, b in earlier.extents for c, d in read)
            if feeds and earlier.call.group == call.group and not earlier.call.is_p2p:
                self._fetch(earlier, call.site)

    def _unload(self) -> None:
        """Frees the tensors of finished handles that only this class still holds."""
        unshared = object()
        with suppress(IndexError):
            for _ in range(min(len(self._laden), _UNLOADS_PER_CALL)):
                handle = self._laden.popleft()
                # The one more is in `_kept` or `_unheeded`.
                if sys.getrefcount(handle) > sys.getrefcount(unshared) + 1:
                    self._laden.append(handle)
                else:
                    handle.outputs = []

    def _deliver(self, results: Sequence[Result]) -> None:
        for result in results:
            if handle := self._pending.pop(result.number, None):
                self._races.complete(handle.number, handle.call)
                handle.complete(result)
                self._laden.append(handle)

    def _fetch(self, handle: Handle, site: Site, *, soft: bool = False) -> bool:
        if not handle.done.is_set():
            reply = self.link.wait(handle.number, site, soft=soft)
            self._deliver(reply.results)
            if reply.is_over:
                handle.done.wait()  # Another thread may have been given the result.
        return handle.done.is_set()

    def heed(self, handle: Handle) -> None:
        self._owed.pop(handle.number, None)
        self._races.release(handle.number)
        if self._unheeded.pop(handle.number, None):
            self._kept.append(handle)

    def finish(self, handle: Handle, *, soft: bool = False) -> bool:
        """Returns False only if `soft`, and no rank could have gone on otherwise."""
        site = here()
        self.heed(handle)
        for number, earlier in list(self._owed.items()) if handle.call.site.direct else ():
            if number < handle.number and _covers(handle.call, site, earlier):
                self._settle(number, site)
        return self._fetch(handle, site, soft=soft)

    def _settle(self, number: int, site: Site) -> None:
        if handle := self._unheeded.get(number):
            self.heed(handle)
            self._fetch(handle, site)

    def synchronize(self, *_device: object, **_options: object) -> None:
        """Waits for all that NCCL would have put on the device."""
        for number, call in list(self._owed.items()):
            if call.on_stream:
                self._settle(number, here()._replace(api="synchronize"))

    def poll(self, handle: Handle) -> bool:
        if not handle.done.is_set():
            self._deliver(self.link.poll(handle.number).results)
        if handle.done.is_set():
            self.heed(handle)
        return handle.done.is_set()

    def remark(self, remark: Remark) -> None:
        if remark not in self._remarks:
            self._remarks.add(remark)
            self.link.tell(remark)

    def refuse(self, name: str) -> NoReturn:
        """It is reported even if the script catches the error."""
        message = f"calls `{name}`, which the simulator does not support"
        self.remark(Remark("unsupported-operation", message, here(), fatal=True))
        raise NotImplementedError(f"The simulator does not support `{name}`.")

    def conclude(self) -> None:
        """The script has ended well, or has made its steps."""
        training.finish()
        for remark in self._gathers.remarks():
            self.remark(remark)

    def tell_unheeded(self) -> None:
        for call in list(self._owed.values()):
            message = f"never waits for this `{call.site.api or call.operation}`"
            self.remark(Remark("handle-never-waited", message, call.site))
