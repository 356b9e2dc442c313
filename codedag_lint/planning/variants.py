"""One sampled call, made as the original, as under a plan, and as a link of a chain."""

import copy
import os
import time
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from codedag_lint import ops
from codedag_lint.catalog.operations import operations
from codedag_lint.ops import _dispatch, _kept
from codedag_lint.ops._array import Array
from codedag_lint.ops._call import Call, for_kernel
from codedag_lint.ops._composites import exact_spec
from codedag_lint.ops._originals import Original
from codedag_lint.planning.replaying import Request
from codedag_lint.planning.sites import ENHANCER

#: An enhancer works in `enhance`, which costs the same for most factors.
_FACTOR = 1.25
#: `ops` uploads smaller inputs, such as a mean, only once.
_CONSTANT_BYTES = 4096


class Parts(NamedTuple):
    upload: float
    kernel: float
    download: float


class Bench:
    """The device, and a stopwatch that waits for it."""

    def __init__(self, torch: Any, name: str, threads: int | None) -> None:
        self.torch, self.name = torch, name
        self._threads = threads or torch.get_num_threads()
        backend = getattr(torch, torch.device(name).type)
        self.device_count: int = backend.device_count()
        self._is_cpu = name.startswith("cpu")
        if hasattr(backend, "set_device") and not self._is_cpu:
            # Ranks that replay at the same time each take their own.
            own = int(os.environ.get("LOCAL_RANK", 0)) % self.device_count
            backend.set_device(name if ":" in name else own)
        self._wait = backend.synchronize
        self.device = torch.zeros(1, device=name).device

    def use_threads(self, one: bool) -> None:
        if self.torch.get_num_threads() != (count := 1 if one else self._threads):
            self.torch.set_num_threads(count)

    def timed(self, work: Callable[[], Any]) -> tuple[float, Any]:
        self._wait()
        cpu, wall = time.process_time(), time.perf_counter()
        result = work()
        self._wait()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        # CPU time is the lesser only if another program had the core. On Windows it is too coarse.
        return min(wall, cpu) if self._is_cpu and os.name != "nt" else wall, result


def _arrays(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [array for item in value for array in _arrays(item)]
    is_kept = type(value) is _kept.KeptOnDevice
    return [value] if not is_kept and hasattr(value, "shape") | hasattr(value, "getbands") else []


def _bytes(value: Any, over: int = 0) -> int:
    """Reading them also brings them into the caches, where a pipeline's inputs are."""
    arrays = _arrays(value)
    sizes = [len(each.tobytes()) if hasattr(each, "tobytes") else each.nbytes for each in arrays]
    return sum(size for size in sizes if size > over)


class Variants:
    def __init__(self, bench: Bench, request: Request, args: Any, kwargs: dict[str, Any]) -> None:
        self._bench, self._request = bench, request
        source, self._row = request.source, operations()[request.source]
        self._is_pipeline = source.endswith(".__call__")
        self._is_enhancer = source.startswith(ENHANCER)
        #: For a `Compose`, the classes of its steps.
        self.steps = [type(s).__name__ for s in args[0].transforms] if self._is_pipeline else []
        self._function = attrgetter(self._row.kernel)(ops)
        self._options: dict[str, Any] = {"device": bench.device}
        self._options |= {request.flag: True} if request.flag else {}
        spec = _dispatch.SPECS.get(source) or exact_spec(source, "", "image", "pillow")
        original = type(args[0]).__call__ if self._is_pipeline else Original(source).find()[0]
        self._call = Call(spec, original, tuple(args), kwargs)

    def _fresh(self) -> Call:
        self._bench.use_threads(self._request.one_thread)
        call = self._call
        if self._request.writes or call.spec.aliases:
            args, kwargs = copy.deepcopy((call.args, call.kwargs))
            call = call._replace(args=args, kwargs=kwargs)
        _bytes(self._inputs(call))
        return call

    def _inputs(self, call: Call) -> list[Any]:
        return list(call.args[1:] if self._is_pipeline else call.inputs())

    def _finished(self, result: Any) -> Any:
        return result.enhance(_FACTOR) if self._is_enhancer else result

    def _moved(self, call: Call, *, keep: bool) -> Any:
        if self._is_pipeline:
            return self._function(call.args[0].transforms, **self._options)(*call.args[1:])
        keep = keep or not call.spec.inputs  # A creator uses the device only then.
        return self._finished(self._function(*call.args, **call.kwargs, keep=keep, **self._options))

    def _uploaded(self, name: str, value: Any) -> Any:
        spec = self._call.spec
        if f"*{name}" in spec.inputs and type(value) in (list, tuple):
            return [self._handle(each) for each in for_kernel(spec, name, value)]
        if name in spec.inputs and (_arrays(value) or not spec.aliases):
            array = for_kernel(spec, name, value)
            if type(array) is Array and (array.size > _CONSTANT_BYTES or name == spec.inputs[0]):
                return self._handle(array)
        return value

    def _handle(self, array: Any) -> Any:
        if type(array) is not Array:
            return array
        array.on(self._bench.device)
        return _kept.keep(array.share())

    def _on_device(self, call: Call) -> Call:
        return call if self._is_pipeline else call.convert(self._uploaded)

    def host(self) -> float:
        call = self._fresh()
        return self._bench.timed(lambda: self._finished(call.run_original()))[0]

    def alone(self) -> float:
        call = self._fresh()
        return self._bench.timed(lambda: self._moved(call, keep=False))[0]

    def chained(self) -> Parts:
        call, timed = self._fresh(), self._bench.timed
        upload, kept = timed(lambda: self._on_device(call))
        kernel, result = timed(lambda: self._moved(kept, keep=True))
        return Parts(upload, kernel, timed(lambda: _kept.to_host(result))[0])

    def count(self) -> dict[str, float]:
        """The figures from which another device's time is estimated."""
        from codedag_lint.planning.counting import Counter

        python = []
        for _ in range(2):  # The first also pays for the counter's own first steps.
            call = self._fresh()
            inputs, kept = self._inputs(call), self._on_device(call)
            given = _bytes(inputs[:1]) + _bytes(inputs[1:], over=_CONSTANT_BYTES)
            with Counter() as counter:
                result = self._moved(kept, keep=True)
            python.append(counter.totals["python"])
        made = 0 if self._row.remembers else sum(map(_bytes, _arrays(_kept.to_host(result))))
        return counter.totals | {"input_bytes": given, "output_bytes": made, "python": min(python)}
