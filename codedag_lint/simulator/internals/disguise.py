"""Every use that the disguise makes of torch's private names."""

import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

#: Modules of torch that only pass on what the script asks of a device, and so see what it sees.
RELAYS = (
    "torch.cuda.amp.autocast_mode",
    "torch.nn.modules.batchnorm",
    "torch.nn.modules.module",
)
#: For the engine's check of the installed torch.
NEEDED = {
    "torch": (
        "_C._accelerator_getAccelerator",
        "_C._current_graph_task_id",
        "_C._get_accelerator",
        "_C._len_torch_function_stack",
        "_C._nn._parse_to",
        "_C.DisableTorchFunction",
        "_pack_padded_sequence",
        "_pad_packed_sequence",
        "jit._builtins._register_builtin",
        "overrides._get_current_function_mode_stack",
        "overrides._pop_mode",
        "overrides._push_mode",
    ),
    "torch.distributed.distributed_c10d": ("_get_object_coll_device",),
    "torch.nn.parallel": ("DistributedDataParallel._passing_sync_batchnorm_handle",),
    "torch.nn.parameter": ("UninitializedTensorMixin._allowed_methods",),
    "torch.utils._device": ("DeviceContext", "_device_constructors"),
    "torch.utils._pytree": ("tree_leaves", "tree_map_only"),
    "torch.utils.data.dataloader": ("_BaseDataLoaderIter.__next__",),
}

_C: Any = torch._C


def _module(name: str) -> Any:
    return import_module(f"torch.{name}")


def hide_accelerators() -> None:
    """Makes torch itself take this for a machine that has only a CPU."""
    _C._accelerator_getAccelerator = lambda: None
    _C._get_accelerator = lambda *_values, **_options: torch.device("cpu")
    if hasattr(_C, "_cuda_getDeviceCount"):
        # C++ counts the devices once, so what the script sets later cannot bring one back.
        os.putenv("CUDA_VISIBLE_DEVICES", "")
        _C._cuda_getDeviceCount()


def script_as(replacement: object, original: object) -> None:
    """TorchScript knows torch's functions by their identity."""
    builtins = _module("jit._builtins")
    if operator := builtins._find_builtin(original):
        builtins._register_builtin(replacement, operator)


def without_overrides() -> Any:
    """A context in which neither a mode nor a tensor's subclass sees calls."""
    return _C.DisableTorchFunction()


def is_in_backward() -> bool:
    return bool(_C._current_graph_task_id() != -1)


def put_under(mode: TorchFunctionMode) -> None:
    """Enters or moves it under all other modes, which are left in the order they were entered."""
    overrides = _module("overrides")
    others = [overrides._pop_mode() for _ in range(_C._len_torch_function_stack())][::-1]
    for entry in (mode, *(other for other in others if other is not mode)):
        overrides._push_mode(entry)


def default_device_mode() -> Any:
    """The class behind `set_default_device` and `with torch.device(...)`."""
    return _module("utils._device").DeviceContext


def default_device_factories() -> set[Any]:
    return set(_module("utils._device")._device_constructors())


def default_device() -> torch.device | None:
    modes = reversed(_module("overrides")._get_current_function_mode_stack())
    return next((mode.device for mode in modes if isinstance(mode, default_device_mode())), None)


def packing_functions() -> tuple[object, ...]:
    return torch._pack_padded_sequence, torch._pad_packed_sequence


def forget_memory_history() -> None:
    """The allocator's history is private, but tutorials record it."""
    memory: Any = torch.cuda.memory
    memory._record_memory_history = memory._dump_snapshot = lambda *_values, **_options: None


def sparse_values(tensor: torch.Tensor) -> torch.Tensor:
    """Unlike `values`, it works before the tensor is coalesced."""
    return tensor._values()


def leaves(tree: object) -> Iterable[Any]:
    return list(_module("utils._pytree").tree_leaves(tree))


def map_tensors(function: Callable[[torch.Tensor], torch.Tensor], tree: object) -> Any:
    return _module("utils._pytree").tree_map_only(torch.Tensor, function, tree)


def allow_sync_batch_norm() -> None:
    """DDP refuses the layer in a module on the CPU."""
    _module("nn.parallel").DistributedDataParallel._passing_sync_batchnorm_handle = (
        lambda _self, _module: None
    )


def allow_before_initialization(*methods: object) -> None:
    """The parameters of a lazy module know the methods that they allow by their identity."""
    _module("nn.parameter").UninitializedTensorMixin._allowed_methods.extend(methods)


def allow_flex_backward(flex_attention: Any) -> None:
    """Only the compiled kernel for the CPU lacks it."""
    flex_attention._validate_device = lambda *_tensors: None


def allow_flat_sharding() -> None:
    """On the CPU, FSDP refuses `sync_module_states`, and 2.13 frees what it has just offloaded."""
    initialization = _module("distributed.fsdp._init_utils")
    initialization._check_module_states_for_sync_module_states = lambda _states: None
    _module("distributed.fsdp._flat_param").FlatParamHandle.to_cpu = lambda _self: nullcontext()


def allow_random_dtensors() -> None:
    """DTensor's `rand` and `randn` need a tracker of random state, which only GPUs have."""
    api, random = _module("distributed.tensor._api"), _module("distributed.tensor._random")
    original = api._dtensor_init_helper
    idle = SimpleNamespace(_distribute_region=lambda _spec: nullcontext())

    def make(*values: Any, **options: Any) -> Any:
        random._rng_tracker = idle
        try:
            return original(*values, **options)
        finally:
            random._rng_tracker = None

    api._dtensor_init_helper = make


def object_device() -> tuple[object, str]:
    """The owner and name of the function that each object collective asks for its device."""
    return _module("distributed.distributed_c10d"), "_get_object_coll_device"


def loader_iterator() -> Any:
    return _module("utils.data.dataloader")._BaseDataLoaderIter


def sampler_of(iterator: Any) -> Any:
    return iterator._index_sampler
