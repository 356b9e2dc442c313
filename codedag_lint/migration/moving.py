"""Runs a function that is torch's already on the device, and brings its result back."""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import torch

from codedag_lint.migration.built_in import is_out_of_memory, usable_device
from codedag_lint.migration.placement import Setting
from codedag_lint.migration.processors import map_nested
from codedag_lint.ops import _devices, _reasons, _selfcheck, _stats
from codedag_lint.ops._reasons import Declined, require

NO_TENSOR = "no CPU tensor"
GRADIENTS = "needs gradients"
RANDOM = "draws random numbers"
CALLBACK = "calls the program's code"
#: Floats may be this far from the CPU's, as a share of the result's peak.
_CLOSE = 1e-5


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    if isinstance(value, list | tuple) or type(value) is dict:
        for item in value.values() if type(value) is dict else value:
            found += _leaves(item)
        return found
    return [value]


def _tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in _leaves(value) if isinstance(leaf, torch.Tensor)]


def _state(module: torch.nn.Module) -> list[torch.Tensor]:
    return [tensor for each in module.modules() for tensor in _tensors(vars(each))]


def _is_self_contained(value: Any) -> bool:
    """Whether running it twice, or on a copy, can go unnoticed."""
    if isinstance(value, torch.nn.Module):
        return all(
            type(each).__module__.startswith(("torchaudio.", "torchvision."))
            and not (each._forward_hooks or each._forward_pre_hooks)
            and not {"transforms", "lambd"} & vars(each).keys()
            for each in value.modules()
        )
    return not callable(value) and not isinstance(value, torch.Generator)


def _agrees(ours: Any, theirs: Any, exact: bool) -> bool:
    if type(ours) is not type(theirs):
        return False
    if not isinstance(ours, torch.Tensor):
        return bool(ours == theirs)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if exact or not ours.numel() or not (ours.is_floating_point() or ours.is_complex()):
        return torch.equal(ours, theirs)
    return bool((ours - theirs).abs().max() <= _CLOSE * theirs.abs().max())


class Mover:
    def __init__(self, source: str, original: Callable[..., Any], setting: Setting) -> None:
        self._source = source
        self._original = original
        self._setting = setting
        self._calls = 0
        #: Why it no longer tries.
        self._given_up = ""

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function = self._original
        try:
            device = usable_device(self._setting.device)
            given = _tensors((args, kwargs))
            require(given and all(each.device.type == "cpu" for each in given), NO_TENSOR)
            result = None if device.type == "cpu" else self._attempt(function, args, kwargs, device)
        except Declined as declined:
            _stats.count(self._source, declined.reason)
        else:
            _stats.count(self._source, None)
            if device.type != "cpu":
                return result
        return function(*args, **kwargs)

    def _attempt(self, function: Any, args: Any, kwargs: Any, device: torch.device) -> Any:
        require(not self._given_up, self._given_up)
        leaves = _leaves((args, kwargs))
        require(all(map(_is_self_contained, leaves)), CALLBACK)
        modules = [leaf for leaf in leaves if isinstance(leaf, torch.nn.Module)]
        hosts = [*_tensors(leaves), *(tensor for each in modules for tensor in _state(each))]
        require(not (torch.is_grad_enabled() and any(t.requires_grad for t in hosts)), GRADIENTS)
        if _devices.setting(self._setting.device) == _devices.AUTO:
            require(sum(t.numel() for t in hosts) >= _devices.MIN_ELEMENTS, _reasons.TOO_SMALL)
        stream = torch.get_rng_state()
        try:
            result = self._on_device(function, (args, kwargs), hosts, device)
            self._calls += 1
            if self._is_check_due():
                torch.set_rng_state(stream)
                self._judge(result, function(*args, **kwargs), device)
        except Exception as error:
            if not torch.equal(stream, torch.get_rng_state()):
                torch.set_rng_state(stream)
            if isinstance(error, Declined | Warning):
                raise
            memory = is_out_of_memory(error)
            raise Declined(_reasons.OUT_OF_MEMORY if memory else _reasons.DEVICE_ERROR) from error
        return result

    def _on_device(
        self, function: Any, call: Any, hosts: list[torch.Tensor], device: torch.device
    ) -> Any:
        copies = {id(tensor): tensor.to(device) for tensor in hosts}
        before = [(tensor, tensor.clone()) for tensor in copies.values()]

        def moved(leaf: Any) -> Any:
            if isinstance(leaf, torch.nn.Module):
                return copy.deepcopy(leaf, dict(copies))
            return copies.get(id(leaf), leaf)

        backend: Any = getattr(torch, device.type, None)
        watched = hasattr(backend, "get_rng_state") and backend.is_available()
        stream = backend.get_rng_state(device) if watched else None
        args, kwargs = map_nested(moved, call)
        result = function(*args, **kwargs)
        if stream is not None and not self._setting.approximate:
            drew = not torch.equal(stream, backend.get_rng_state(device))
            if drew:
                backend.set_rng_state(stream, device)
            require(not drew, RANDOM)
        # Values are compared, because `batch_norm` writes without raising a tensor's version.
        require(all(torch.equal(*pair) for pair in before), _reasons.HOST_ALIAS)
        memory = {tensor.untyped_storage().data_ptr() for tensor in copies.values()}
        shared = any(each.untyped_storage().data_ptr() in memory for each in _tensors(result))
        require(not shared, _reasons.HOST_ALIAS)
        if self._setting.exact:
            inexact = (each.is_floating_point() or each.is_complex() for each in _tensors(result))
            require(not any(inexact), _reasons.NOT_EXACT)
        return map_nested(lambda x: x.cpu() if isinstance(x, torch.Tensor) else x, result)

    def _is_check_due(self) -> bool:
        return _selfcheck.enabled and not self._setting.approximate and self._calls.bit_count() == 1

    def _judge(self, result: Any, expected: Any, device: torch.device) -> None:
        ours, theirs = _leaves(result), _leaves(expected)
        pairs = zip(ours, theirs, strict=False)
        if len(ours) != len(theirs) or not all(_agrees(*p, self._setting.exact) for p in pairs):
            self._given_up = _reasons.MISMATCH
            warnings.warn(
                f"codedag: {self._source} gives another result on {device} than on the CPU, "
                "so it stays on the CPU from now on.",
                RuntimeWarning,
                stacklevel=7,
            )
            raise Declined(_reasons.MISMATCH)
