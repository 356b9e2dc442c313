"""DDP, device meshes and FSDP, made on the CPU where the script asks for GPUs."""

import os
import warnings
from functools import cache, partial, update_wrapper
from importlib import import_module
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from codedag_lint.simulator.cluster import batch_norm
from codedag_lint.simulator.cluster.events import MODEL
from codedag_lint.simulator.cluster.following import carry, place
from codedag_lint.simulator.cluster.moving import move
from codedag_lint.simulator.cluster.node import device_of, node
from codedag_lint.simulator.cluster.patching import (
    Function,
    returning,
    sees_gpus,
    when_imported,
    wrap,
)
from codedag_lint.simulator.internals import disguise

#: The attribute of a DDP model that holds what the script sees of its other attributes.
_SHOWN = "_codedag_shown"
_DEVICE = torch.device


def _disguise_attribute(name: str) -> None:
    def get(model: Any) -> Any:
        shown, own = vars(model).get(_SHOWN, {}), vars(model)
        if name not in own:
            raise AttributeError(name)
        return shown.get(name, own[name]) if sees_gpus() else own[name]

    setattr(
        DistributedDataParallel, name, property(get, lambda it, to: vars(it).update({name: to}))
    )


@cache
def _prepare_ddp() -> None:
    disguise.allow_sync_batch_norm()
    for name in ("device", "device_ids", "device_type", "output_device"):
        _disguise_attribute(name)

    @wrap(DistributedDataParallel, "register_comm_hook")
    def register(original: Function, model: Any, state: Any, hook: Any) -> Any:
        """A build without CUDA refuses the hooks for bfloat16, which it knows by their names."""
        if getattr(hook, "__name__", "").startswith("bf16_compress"):
            hook = update_wrapper(partial(hook), hook)
            hook.__name__ = "compress_hook"
        return original(model, state, hook)

    @wrap(DistributedDataParallel, "forward")
    def forward(original: Function, model: Any, *values: Any, **options: Any) -> Any:
        if ids := vars(model).get(_SHOWN, {}).get("device_ids"):
            values, options = disguise.map_tensors(lambda it: move(it, ids[0]), (values, options))
        return original(model, *values, **options)


def _make_ddp(
    original: Function,
    model: Any,
    module: Any,
    device_ids: Any = None,
    output_device: Any = None,
    *values: Any,
    **options: Any,
) -> None:
    if node.latest is None or (device_ids is not None and len(device_ids) > 1):
        original(model, module, device_ids, output_device, *values, **options)
        return
    _prepare_ddp()
    held = {device_of(parameter) for parameter in module.parameters()}
    shown: dict[str, Any] = {}
    if len(held) == 1 and (index := held.pop()) is not None:
        node.claim(index, MODEL)
        shown.update(device=_DEVICE("cuda", index), device_type="cuda")
    if device_ids:
        index = node.gpu(device_ids[0])
        node.claim(index, MODEL)
        output = index if output_device is None else node.index_of(output_device)
        shown.update(device_ids=[index], output_device=output)
    original(model, module, None, None, *values, **options)
    vars(model)[_SHOWN] = shown


@cache
def _prepare_mesh() -> None:
    sharded = import_module("torch.distributed.tensor").DTensor
    node.sharded = (sharded,)
    disguise.allow_random_dtensors()
    warnings.filterwarnings("ignore", "DTensor random operators may not have complete support")
    wrap(sharded, "to_local")(carry)
    wrap(sharded, "full_tensor")(carry)


def _make_mesh(original: Function, mesh: Any, device_type: str, *rest: Any, **more: Any) -> None:
    original(mesh, "cpu" if device_type == "cuda" else device_type, *rest, **more)
    if device_type == "cuda":
        if not node.is_initialized:  # A mesh chooses the device if the script has not.
            spread = dist.get_rank() % max(len(node.visible()), 1)
            node.select(int(os.environ.get("LOCAL_RANK", spread)))
        _prepare_mesh()
        node.mesh = node.current.index
        place(None, node.mesh)


def _patch_fsdp(fsdp: Any) -> None:
    disguise.allow_flat_sharding()
    stream: Any = torch.cpu.Stream
    stream.synchronize = returning(None)

    @wrap(fsdp.FullyShardedDataParallel, "__init__")
    def make(original: Function, model: Any, *values: Any, **options: Any) -> None:
        device = options.get("device_id")
        if device is None or node.index_of(device) is not None:
            options["device_id"] = _DEVICE("cpu")
            place(None, node.gpu(device))
        original(model, *values, **options)

    def shard(original: Function, *values: Any, **options: Any) -> Any:
        """Without a mesh it makes one of GPUs."""
        if options.get("mesh") is None and node.is_initialized:
            _prepare_mesh()
            node.mesh = node.current.index
            place(None, node.mesh)
        return original(*values, **options)

    wrap(fsdp, "fully_shard")(shard)


def install() -> None:
    batch_norm.install()
    wrap(DistributedDataParallel, "__init__")(_make_ddp)
    wrap(dist.device_mesh.DeviceMesh, "__init__")(_make_mesh)
    when_imported("torch.distributed.fsdp", _patch_fsdp)
