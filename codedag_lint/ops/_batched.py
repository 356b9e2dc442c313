"""`operation.batched`: the same call for each item of a batch.

A list gives a list. An array gives the results stacked in C order, and a tensor gives them as a
tensor on its own device. Where the original returns several things, each is stacked by itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from . import _attempt, _forms, _kept, _reasons, _transfers
from ._array import Array, is_plain_array
from ._call import Call, for_kernel, load_images, map_arrays
from ._reasons import Declined, require
from ._spec import Options

_LISTS = (list, tuple)


def parameter(call: Call) -> str:
    """The parameter that holds the batch: the first input that can."""
    names = [name.lstrip("*") for name in call.spec.inputs or call.spec.parameters[:1]]
    for name in names:
        value = call.argument(name)
        is_stacked = (is_plain_array(value) or _forms.is_tensor(value)) and value.ndim
        if is_stacked or type(value) in (*_LISTS, _kept.KeptOnDevice):
            return name
    raise TypeError(
        f"the batched form of {call.spec.source} needs an array, a tensor or a list "
        f"with one entry for each item as `{names[0]}`"
    )


def loop(call: Call, name: str) -> Any:
    """The result from the original, one item at a time."""
    batch = items = call.argument(name)
    is_tensor = _forms.is_tensor(batch)
    if is_tensor and "tensor" not in call.spec.accepts:
        items = batch.cpu().numpy()
    results = [call.given(name, _kept.to_host(item)).run_original() for item in items]
    if type(batch) in _LISTS:
        return results
    if call.spec.aliases and items is not batch and batch.device.type != "cpu":
        batch.copy_(_forms.TENSOR.wrap(items))  # The original may have written to its items.
    return _stack_on_host(results, batch.device if is_tensor else None)


def _stack_on_host(results: list[Any], device: Any) -> Any:
    import numpy as np

    if results and type(results[0]) in _LISTS:
        parts = zip(*results, strict=True)
        return type(results[0])(_stack_on_host(list(part), device) for part in parts)
    if results and _forms.is_tensor(results[0]):
        import torch

        return torch.stack(results).contiguous()
    stacked = np.ascontiguousarray(np.stack(results))
    return stacked if device is None else _forms.TENSOR.wrap(stacked).to(device)


def attempt(call: Call, name: str, options: Options) -> Any:
    """The result from the kernel. Raises `Declined` if the original must run."""
    batch = call.argument(name)
    for item in batch if type(batch) in _LISTS else ():
        load_images(call.given(name, item))
    return _attempt.guarded(_run, call, name, options)


def _run(call: Call, name: str, options: Options) -> Any:
    spec, batch = call.spec, call.argument(name)
    require(not spec.writes or call.argument(spec.writes) is None)
    batch = _kept.content(batch) if type(batch) is _kept.KeptOnDevice else batch
    shared = call.given(name, None).for_kernel()
    whole = None
    if type(batch) in _LISTS:
        items = [for_kernel(spec, name, item) for item in batch]
    else:
        require(name in spec.inputs, _reasons.NOT_AN_ARRAY)
        whole = _stacked_input(batch)
        form = whole.form if whole.kind in spec.accepts else None
        require(form or "array" in spec.accepts, _reasons.NOT_AN_ARRAY)
        items = [whole.item(index, form) for index in range(whole.shape[0])]
    arrays = _transfers.arrays_in(items)
    require(arrays, _reasons.NOT_AN_ARRAY)
    _attempt.require_worthwhile([*arrays, *shared.arrays()], options)
    if whole is None:
        _transfers.upload_together(arrays)

    calls = [shared.given(name, item) for item in items]
    stacked = _vectorised(calls, name, whole, options) if spec.vectorised else None
    if whole is None:
        results = list(_unstack(stacked, len(calls)) if stacked else _each(calls, options))
        require(not any(map(_attempt.aliases_in, results)), _reasons.HOST_ALIAS)
        if options.keep:
            return map_arrays(_kept.keep, results)
        return _transfers.download_together(results)
    stacked = stacked or _stack(list(map(_attempt.values_of, _each(calls, options))))
    return _deliver(stacked, batch, whole.form is _forms.TENSOR, options.keep)


def _stacked_input(batch: Any) -> Array:
    import numpy as np

    if _forms.is_tensor(batch):
        require(not batch.requires_grad, _reasons.NOT_AN_ARRAY)
        dtype = str(batch.dtype).removeprefix("torch.")
        require(dtype != "uint16" and hasattr(np, dtype), _reasons.DTYPE)
        if batch.device.type == "cpu":
            whole = Array.on_host(batch.numpy(), _forms.TENSOR)
        else:
            whole = Array(batch, np.dtype(dtype), form=_forms.TENSOR)
    else:
        require(type(batch) is Array or is_plain_array(batch), _reasons.NOT_AN_ARRAY)
        whole = batch.share() if type(batch) is Array else Array.on_host(batch)
    require(whole.kind != "pillow", _reasons.NOT_AN_ARRAY)
    require(len(whole.shape) > 1, _reasons.SHAPE)
    return whole


def _each(calls: list[Call], options: Options) -> Iterator[Any]:
    for call in calls:
        schedule = _attempt.admit(call, options)
        result = _attempt.run_kernel(call)
        require(not any(each.written for each in _attempt.aliases_in(result)), _reasons.HOST_ALIAS)
        _attempt.verify(schedule, [call], [result])
        yield result


def _vectorised(calls: list[Call], name: str, whole: Array | None, options: Options) -> Any:
    """The stacked result of one run of the kernel, or None if it must take each item alone."""
    items = [call.argument(name) for call in calls]
    if any(type(item) is not Array for item in items):
        return None
    first = items[0]
    traits = [(item.shape, item.strides, item.dtype, item.form) for item in items]
    if any(each != traits[0] for each in traits):
        return None
    load = whole.on if whole else partial(_transfers.stack, items)
    call = calls[0].given(name, first.standing_for(len(items), load))
    schedule = _attempt.admit(call, options)
    for item in items:
        item.device = call.argument(name).device
    try:
        result = _attempt.run_kernel(call)
    except Declined:
        return None
    _attempt.verify(schedule, calls, _unstack(result, len(calls)))
    return result


def _unstack(stacked: Any, count: int) -> Iterator[Any]:
    def item(index: int, array: Array) -> Array:
        return array.item(index, array.form)

    return (map_arrays(partial(item, index), stacked) for index in range(count))


def _stack(results: list[Any]) -> Any:
    first = results[0]
    if type(first) in _LISTS:
        return type(first)(_stack(list(part)) for part in zip(*results, strict=True))
    if type(first) is not Array:
        return _Values(results)
    require(len({(each.shape, each.dtype) for each in results}) == 1, _reasons.SHAPE)
    return Array(_transfers.stack(results, first.device), first.dtype, form=first.form)


class _Values(list[Any]):
    """What is not an array in each item's result, such as the level of a threshold."""


def _deliver(stacked: Any, batch: Any, as_tensor: bool, keep: bool) -> Any:
    import torch

    if type(stacked) in _LISTS:
        return type(stacked)(_deliver(part, batch, as_tensor, keep) for part in stacked)
    home = batch.device if _forms.is_tensor(batch) else torch.device("cpu")
    if type(stacked) is not Array:
        length = batch.shape[0]
        values = stacked if type(stacked) is _Values else [stacked] * length
        return _stack_on_host(list(values), home if as_tensor else None)
    if home.type != "cpu":
        tensor = stacked.tensor.to(home)
        return tensor.to(
            getattr(torch, stacked.dtype.name), memory_format=torch.contiguous_format, copy=True
        )
    form = _forms.TENSOR if as_tensor or stacked.kind == "tensor" else None
    result = Array(stacked.tensor, stacked.dtype, form=form)
    return _kept.keep(result) if keep else result.to_host()
