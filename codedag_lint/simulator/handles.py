"""The handles that stand for a rank's calls. Waiting on one is what fills its tensors."""

import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, Protocol

import torch
import torch.distributed as dist

from codedag_lint.simulator import internals, tensors
from codedag_lint.simulator.internals import disguise
from codedag_lint.simulator.messages import Call, Result
from codedag_lint.simulator.sites import here


class Output(NamedTuple):
    tensor: torch.Tensor
    #: How many of the call's pieces fill it.
    pieces: int = 1


class Keeper(Protocol):
    def finish(self, handle: "Handle", *, soft: bool = False) -> bool: ...
    def poll(self, handle: "Handle") -> bool: ...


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


def _is_for_ddp() -> bool:
    """Whether this may be a hook that DDP runs for `join` or a static graph, and then waits for."""
    modules = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    return not {"torch.autograd", "torch.nn.parallel.distributed"}.isdisjoint(modules)


class Handle(dist.Work):
    def __init__(self, keeper: Keeper, number: int, call: Call, outputs: list[Output]) -> None:
        super().__init__()
        self._keeper = keeper
        self.number = number
        self.call = call
        self.outputs = outputs
        self.extents = [tensors.extent(output.tensor) for output in outputs]
        self.done = threading.Event()
        self._source: int | None = None
        self._futures: list[_Later] = []

    def complete(self, result: Result) -> None:
        try:
            start = 0
            for tensor, count in self.outputs if result.data else ():
                with disguise.without_overrides():
                    tensors.fill(tensor, result.data[start : start + count])
                start += count
        finally:
            self._source = result.source
            self.done.set()
        while self._futures:
            self._futures.pop(0).set_result(self.result())

    def wait(self, timeout: timedelta | None = None) -> bool:
        """A timeout expires when no rank can go on without that, and never by the clock."""
        if not self._keeper.finish(self, soft=bool(timeout)):
            operation = self.call.operation
            raise RuntimeError(f"Operation timed out: no other rank can make `{operation}`")
        return True

    def is_completed(self) -> bool:
        return self._keeper.poll(self)

    def is_success(self) -> bool:
        return True

    def result(self) -> list[torch.Tensor]:
        return [output.tensor for output in self.outputs]

    def get_future(self) -> torch.futures.Future[Any]:
        """DDP waits on a future in C++, out of sight. So it is made complete where it can be."""
        future, in_backward = _Later(self.wait), internals.is_computing_gradients()
        if self._keeper.finish(self, soft=in_backward or (here().direct and not _is_for_ddp())):
            future.set_result(self.result())
        else:
            self._futures.append(future)
            if in_backward:
                internals.at_end_of_backward(self.wait)
        return future

    def source_rank(self) -> int:
        if self._source is None:
            raise RuntimeError("The source is known only for a `recv` that has completed.")
        return self._source


class Batch(dist.Work):
    """The calls of a coalescing block."""

    def __init__(self, handles: Sequence[Handle]) -> None:
        super().__init__()
        self._handles = handles

    def wait(self, timeout: timedelta | None = None) -> bool:
        return all(handle.wait(timeout) for handle in self._handles)

    def is_completed(self) -> bool:
        return all(handle.is_completed() for handle in self._handles)
