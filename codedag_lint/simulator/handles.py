"""The calls that a rank has in flight, and the handles that stand for them."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, NoReturn

import torch
import torch.distributed as dist

from codedag_lint.simulator import tensors
from codedag_lint.simulator.link import Echo, Link
from codedag_lint.simulator.messages import Call, Remark, Result, Site
from codedag_lint.simulator.sites import here

#: C++ may wait on a handle again after Python has let go of it, and would then hang.
_KEPT_HANDLES = 4096
_P2P = ("send", "recv")


class Output(NamedTuple):
    tensor: torch.Tensor
    #: How many of the call's pieces fill it.
    pieces: int = 1


class _Later(torch.futures.Future[Any]):
    """The future of a call that cannot complete until this rank has gone on."""

    def __init__(self, block: Callable[[], object]) -> None:
        super().__init__()
        self._block = block

    def wait(self) -> Any:
        self._block()
        return super().wait()

    def then(self, callback: Callable[[Any], Any]) -> "_Later":
        chained = _Later(self._block)
        self.add_done_callback(lambda _: chained.set_result(callback(self)))
        return chained


class Handle(dist.Work):
    def __init__(self, flight: "Flight", number: int, call: Call, outputs: list[Output]) -> None:
        super().__init__()
        self._flight = flight
        self.number = number
        self.call = call
        self.outputs = outputs
        self.is_done = False
        self._source: int | None = None
        self._futures: list[_Later] = []

    def complete(self, result: Result) -> None:
        if result.data:
            start = 0
            for tensor, count in self.outputs:
                tensors.fill(tensor, result.data[start : start + count])
                start += count
        self.is_done, self._source = True, result.source
        while self._futures:
            self._futures.pop(0).set_result(self.result())

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._flight.heed(self)
        if not self._flight.finish(self, soft=bool(timeout)):
            raise RuntimeError(
                f"Operation timed out: no other rank can make `{self.call.operation}`"
            )
        return True

    def is_completed(self) -> bool:
        if self._flight.poll(self):
            self._flight.heed(self)
        return self.is_done

    def is_success(self) -> bool:
        return True

    def result(self) -> list[torch.Tensor]:
        return [output.tensor for output in self.outputs]

    def get_future(self) -> torch.futures.Future[Any]:
        """DDP waits on a future in C++, out of sight. So it is made complete where it can be."""
        self._flight.heed(self)
        future = _Later(self.wait)
        site = here()
        hook = any(line.function.endswith("hook") for line in site.lines)
        if self._flight.finish(self, soft=site.direct and not hook and not _in_backward()):
            future.set_result(self.result())
        else:
            self._futures.append(future)
        return future

    def _source_rank(self) -> int:
        if self._source is None:
            raise RuntimeError("The source is known only for a `recv` that has completed.")
        return self._source

    source_rank = _source_rank


def _in_backward() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "torch.autograd":
        frame = frame.f_back
    return frame is not None


class Batch(dist.Work):
    """The calls of a coalescing block."""

    def __init__(self, handles: Sequence[Handle]) -> None:
        super().__init__()
        self._handles = handles

    def wait(self, timeout: timedelta | None = None) -> bool:
        return all(handle.wait(timeout) for handle in self._handles)

    def is_completed(self) -> bool:
        return all(handle.is_completed() for handle in self._handles)


class Flight:
    """Results reach their tensors only when they are waited for, so every run is alike."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self._pending: dict[int, Handle] = {}
        self._unheeded: dict[int, Handle] = {}
        self._laden: list[Handle] = []
        self._kept: deque[Handle] = deque(maxlen=_KEPT_HANDLES)
        self._remarks: set[Remark] = set()
        #: Collects the handles of a coalescing block.
        self.batch: list[Handle] | None = None
        os.register_at_fork(after_in_child=self._pending.clear)
        os.register_at_fork(after_in_child=self._unheeded.clear)

    def start(self, call: Call, inputs: Sequence[torch.Tensor], outputs: list[Output]) -> Handle:
        self._unload()
        if call.operation not in _P2P:
            for earlier in list(self._feeding(call, inputs)):
                self.finish(earlier)
        if call.site.direct and tensors.any_overlap([output.tensor for output in outputs]):
            message = f"writes the parts of `{call.operation}` to one tensor, so only one is kept"
            self.remark(Remark("aliased-outputs", message, call.site))
        number = self.link.post(call, [tensors.to_bytes(tensor) for tensor in inputs])
        handle = Handle(self, number, call, outputs)
        self._pending[number] = self._unheeded[number] = handle
        if self.batch is not None:
            self.batch.append(handle)
        if isinstance(self.link, Echo):
            self.finish(handle)
        return handle

    def _feeding(self, call: Call, inputs: Sequence[torch.Tensor]) -> Iterator[Handle]:
        """A group's collectives run in order, so one may read what an earlier one writes."""
        for earlier in list(self._pending.values()):
            if earlier.call.group == call.group and earlier.call.operation not in _P2P:
                written = earlier.result()
                if any(tensors.any_overlap([old, new]) for old in written for new in inputs):
                    yield earlier

    def _unload(self) -> None:
        """Frees the tensors of finished handles that only this class still holds."""
        laden, self._laden = self._laden, []
        for handle in laden:
            # The holders are `laden`, `handle`, the argument, and `_kept` or `_unheeded`.
            if sys.getrefcount(handle) > 4:
                self._laden.append(handle)
            else:
                handle.outputs = []

    def _deliver(self, results: Sequence[Result]) -> None:
        for result in results:
            if handle := self._pending.pop(result.number, None):
                handle.complete(result)
                self._laden.append(handle)

    def finish(self, handle: Handle, *, soft: bool = False) -> bool:
        if not handle.is_done:
            self._deliver(self.link.wait(handle.number, here(), soft=soft))
        return handle.is_done

    def poll(self, handle: Handle) -> bool:
        if not handle.is_done:
            self._deliver(self.link.poll(handle.number))
        return handle.is_done

    def heed(self, handle: Handle) -> None:
        if self._unheeded.pop(handle.number, None):
            self._kept.append(handle)

    def remark(self, remark: Remark) -> None:
        if remark not in self._remarks:
            self._remarks.add(remark)
            self.link.tell(remark)

    def refuse(self, name: str, site: Site | None = None) -> NoReturn:
        """It is reported even if the script catches the error."""
        message = f"calls `{name}`, which the simulator does not support"
        self.remark(Remark("unsupported-operation", message, site or here(), fatal=True))
        raise NotImplementedError(f"The simulator does not support `{name}`.")

    def tell_unheeded(self) -> None:
        """torch's own code drops some handles on purpose."""
        for handle in list(self._unheeded.values()):
            call = handle.call
            if call.site.direct:
                message = f"never waits for this `{call.site.api or call.operation}`"
                self.remark(Remark("handle-never-waited", message, call.site))
