"""Runs a function that is torch's already on the device, and brings its result back."""

import copy
import re
import warnings
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from codedag_lint.migration.built_in import usable_device
from codedag_lint.migration.placement import Setting
from codedag_lint.migration.processors import map_nested
from codedag_lint.ops import _devices, _reasons, _selfcheck, _stats, _tolerance
from codedag_lint.ops._reasons import Declined, require

NO_TENSOR = "no CPU tensor"
GRADIENTS = "needs gradients"
RANDOM = "draws random numbers"
CALLBACK = "calls the program's code"
AUTOCAST = "under autocast"
ASSERTS = "checks values on the device"
AMBIGUOUS = "has several right results"
ROUNDS = "rounds floats to integers"

# A bad index or label raises an error on the CPU. On CUDA it fails an assertion, after which the
# process can no longer use the GPU.
_ASSERTING = re.compile(
    r"torch\.nn\.functional\.(embedding(_bag)?|one_hot|(binary_|linear_)?cross_entropy"
    r"|(nll|ctc|multi(label)?_margin)_loss|max_unpool.d)"
)
# Signs, orders and pivots are the solver's choice, and CUDA's `lstsq` assumes full rank.
_AMBIGUOUS = re.compile(r"torch\.linalg\.(svd|eig|eigh|eigvals|qr|lstsq|lu|(lu|ldl)_factor(_ex)?)")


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


def _is_float(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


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
    if not _is_float(ours):
        return torch.equal(ours, theirs)
    wide = torch.promote_types(ours.dtype, torch.float32)
    arrays = (each.to(wide).numpy(force=True) for each in (ours, theirs))
    return (_tolerance.NONE if exact else _tolerance.CLOSE).allows(*arrays)


def _is_autocast(kind: str) -> bool:
    return torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)


def _precision() -> Any:
    """Whether CUDA may round the factors of a float32 product to TF32."""
    products = torch.backends.cuda.matmul
    return getattr(products, "fp32_precision", None) or products.allow_tf32


class _FloatWatch(TorchFunctionMode):
    """Notes whether a float tensor is made on a device."""

    has_seen = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        self.has_seen |= any(_is_float(t) and t.device.type != "cpu" for t in _tensors(result))
        return result


class Mover:
    def __init__(self, source: str, original: Callable[..., Any], setting: Setting) -> None:
        self._source = source
        self._original = original
        self._setting = setting
        #: A check says nothing of other types, sizes or precisions, which get other algorithms.
        self._calls: Counter[Hashable] = Counter()
        #: Why it does not try, or no longer does.
        self._given_up = ""
        if _ASSERTING.fullmatch(source):
            self._given_up = ASSERTS
        elif _AMBIGUOUS.fullmatch(source) and not setting.approximate:
            self._given_up = AMBIGUOUS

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
        # It applies to one kind of device, so a call that moved would compute in other types.
        require(not (_is_autocast("cpu") or _is_autocast(device.type)), AUTOCAST)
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
            if self._is_check_due(hosts, device):
                torch.set_rng_state(stream)
                self._judge(result, function(*args, **kwargs), device)
        except Exception as error:
            if not torch.equal(stream, torch.get_rng_state()):
                torch.set_rng_state(stream)
            if isinstance(error, Declined | Warning):
                raise
            raise Declined(_reasons.of_error(error)) from error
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
        watch = _FloatWatch()
        watch.has_seen = any(map(_is_float, hosts))
        with nullcontext() if watch.has_seen else watch:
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
        are_floats = list(map(_is_float, _tensors(result)))
        require(not (self._setting.exact and any(are_floats)), _reasons.NOT_EXACT)
        # A float's last bit then moves a level or a label, too rarely for the checks to find.
        require(self._setting.approximate or not watch.has_seen or all(are_floats), ROUNDS)
        return map_nested(lambda x: x.cpu() if isinstance(x, torch.Tensor) else x, result)

    def _is_check_due(self, hosts: list[torch.Tensor], device: torch.device) -> bool:
        sizes = frozenset((each.dtype, *map(int.bit_length, each.shape)) for each in hosts)
        kind = device, _precision(), sizes
        self._calls[kind] += 1
        is_checked = _selfcheck.enabled and not self._setting.approximate
        return is_checked and self._calls[kind].bit_count() == 1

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
