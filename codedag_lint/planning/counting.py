"""Counts the work that a kernel hands to torch, which is the same on any device."""

import math
import time
from typing import Any, Self

import torch
from torch.overrides import TorchFunctionMode

#: These wait for the device, to read a value or a size.
_WAITS = frozenset({
    "item", "tolist", "numpy", "equal", "nonzero", "unique", "__bool__", "__int__", "__float__",
})  # fmt: skip
_PRODUCTS = frozenset({"matmul", "__matmul__", "mm", "bmm", "linear"})
_NO_WORK = frozenset({"from_numpy", "empty", "empty_like", "new_empty", "__get__"})


def _tensors(value: Any) -> list[torch.Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    is_dense = isinstance(value, torch.Tensor) and value.layout is torch.strided
    return [value] if is_dense else []


def _flops(name: str, inputs: list[torch.Tensor], result: torch.Tensor) -> float:
    if name in _PRODUCTS and inputs:
        return 2.0 * result.numel() * inputs[0].shape[-1]
    if name.startswith("conv") and len(inputs) > 1:
        return 2.0 * result.numel() * inputs[1][0].numel()
    if "fft" in name and result.ndim:
        return 5.0 * result.numel() * math.log2(max(result.shape))
    return result.numel()


class Counter(TorchFunctionMode):
    def __enter__(self) -> Self:
        self.totals = dict.fromkeys(("launches", "waits", "traffic", "flops", "python"), 0.0)
        super().__enter__()  # type: ignore[no-untyped-call]
        self._left = time.thread_time()
        return self

    def __exit__(self, *details: Any) -> None:
        self.totals["python"] += time.thread_time() - self._left
        super().__exit__(*details)  # type: ignore[no-untyped-call]

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.totals["python"] += time.thread_time() - self._left
        try:
            result = function(*args, **kwargs or {})
            given = _tensors([*args, *(kwargs or {}).values()])
            self._count(getattr(function, "__name__", ""), given, result, "out" in (kwargs or ()))
            return result
        finally:
            self._left = time.thread_time()

    def _count(self, name: str, inputs: list[torch.Tensor], result: Any, writes: bool) -> None:
        self.totals["waits"] += name in _WAITS
        writes = writes or name == "__setitem__" or name.startswith("__i")
        writes = writes or (name.endswith("_") and not name.endswith("__"))
        memory = {each.untyped_storage().data_ptr() for each in inputs}
        made = [e for e in _tensors(result) if e.untyped_storage().data_ptr() not in memory]
        outputs = made or (inputs[:1] if writes else [])
        if outputs and name not in _NO_WORK:
            self.totals["launches"] += 1
            self.totals["traffic"] += sum(each.nbytes for each in (*inputs, *outputs))
            self.totals["flops"] += _flops(name, inputs, outputs[0])
