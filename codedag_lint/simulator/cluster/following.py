"""Tells the script where its tensors are: a result is on the GPU of its operands.

None of this is installed until the script first puts data on a GPU, or something observes.
"""

import threading
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from codedag_lint.simulator.cluster import precision
from codedag_lint.simulator.cluster.node import (
    device_of,
    label,
    label_of,
    node,
    set_label,
    storage_of,
)
from codedag_lint.simulator.cluster.patching import Function, sees_gpus, two_faced, wrap
from codedag_lint.simulator.internals import disguise

_DEVICE = torch.device
#: The lengths that these return beside the data stay on the CPU.
_PACKING = disguise.packing_functions()
_thread = threading.local()
#: Each is told a function's name, its arguments and its result.
_observers: set[Function] = set()


def tensors_in(values: Iterable[object]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
            yield from tensors_in(value)


def carry(function: Function, *values: Any, **options: Any) -> Any:
    """Calls the function, and labels what it makes."""
    return _labelled(function(*values, **options), values, options)


def _labelled(result: Any, values: Iterable[object], options: dict[str, Any]) -> Any:
    if not isinstance(result, torch.Tensor | tuple | list):
        return result
    with disguise.without_overrides():
        index, on_host = None, []
        for operand in tensors_in((*values, *options.values())):
            storage = storage_of(operand)
            found = device_of(operand) if isinstance(operand, node.sharded) else label_of(storage)
            if found is None:
                on_host.append(storage)
            elif index is None:
                index = found
        for made in tensors_in((result,)) if index is not None else ():
            storage = storage_of(made)
            # As in `on_host.copy_(on_gpu)`, a result can be one of the operands.
            if label_of(storage) is None and not any(storage is other for other in on_host):
                set_label(storage, index)
    return result


class _Following(TorchFunctionMode):
    def __torch_function__(
        self, func: Function, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = precision.run(func, args, kwargs)
        _labelled(result[0] if func in _PACKING else result, args, kwargs)
        for observer in _observers:
            observer(getattr(func, "__name__", ""), args, kwargs, result)
        return result


def _run_scripted(function: Function, *values: Any, **options: Any) -> Any:
    def on_host(value: object) -> object:
        return _DEVICE("cpu") if isinstance(value, _DEVICE) and value.type == "cuda" else value

    return carry(function, *map(on_host, values), **{k: on_host(v) for k, v in options.items()})


def seen_on(tensor: torch.Tensor) -> int | None:
    """Autograd makes its tensors out of sight, and they are taken to be on the GPU."""
    index = device_of(tensor)
    if index is None and disguise.is_in_backward() and not tensor.is_meta:
        return node.latest
    return index


def _disguise_property(name: str, shown: Function) -> None:
    real = getattr(torch.Tensor, name).__get__

    def get(tensor: torch.Tensor) -> Any:
        index = seen_on(tensor) if sees_gpus() else None
        return real(tensor) if index is None else shown(index)

    setattr(torch.Tensor, name, property(get))


def _follow_recomputation() -> None:
    """A backward pass runs outside the mode, but a checkpoint must compute what it did at first.

    It restores the state of autocast for that, whether or not autocast was on.
    """

    @wrap(torch.autocast, "__enter__")
    def enter(original: Function, context: Any) -> Any:
        is_lost = hasattr(_thread, "is_followed") and disguise.is_in_backward()
        if is_lost and not hasattr(_thread, "recomputing"):
            _thread.recomputing = context, _Following().__enter__()  # type: ignore[no-untyped-call]
        return original(context)

    @wrap(torch.autocast, "__exit__")
    def leave(original: Function, context: Any, *failure: object) -> Any:
        if hasattr(_thread, "recomputing") and _thread.recomputing[0] is context:
            vars(_thread).pop("recomputing")[1].__exit__(*failure)
        return original(context, *failure)


@cache
def _disguise_tensors() -> None:
    _disguise_property("device", lambda index: _DEVICE("cuda", index))
    _disguise_property("is_cuda", lambda _index: True)
    _disguise_property("is_cpu", lambda _index: False)
    two_faced(torch.Tensor, "get_device", lambda it: -1 if (i := seen_on(it)) is None else i)
    # TorchScript's calls do not pass through a mode.
    for scripted in (torch.jit.ScriptFunction, torch.ScriptMethod):
        wrap(scripted, "__call__")(_run_scripted)

    @wrap(torch.Tensor, "__deepcopy__")
    def deep_copy(original: Function, tensor: torch.Tensor, memo: Any) -> Any:
        copy = original(tensor, memo)
        label(copy, device_of(tensor))
        return copy

    @wrap(disguise.default_device_mode(), "__exit__")
    def leave(original: Function, mode: Any, *failure: object) -> Any:
        """A default device expects to be at the bottom."""
        disguise.put_under(mode)
        return original(mode, *failure)

    _follow_recomputation()

    @wrap(threading.Thread, "start")
    def start(original: Function, thread: Any) -> Any:
        run = thread.run

        def followed() -> None:
            del thread.run
            follow()
            run()

        thread.run = followed
        return original(thread)


def follow() -> None:
    """Each thread has its own modes, and autograd drops those entered during a backward pass."""
    if not hasattr(_thread, "is_followed") and not disguise.is_in_backward():
        _thread.is_followed = True
        _disguise_tensors()
        disguise.put_under(_Following())


def observe(observer: Function) -> None:
    """From now on it is told of this thread's calls of torch."""
    _observers.add(observer)
    follow()


def place(tensor: Any, index: int) -> Any:
    node.receive(index)
    follow()
    if isinstance(tensor, torch.Tensor):
        label(tensor, index)
    return tensor
