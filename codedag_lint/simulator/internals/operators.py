"""Kernels on the c10d operators, through which every collective passes, from C++ as well."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from codedag_lint.simulator import tensors
from codedag_lint.simulator.flight import Flight
from codedag_lint.simulator.handles import Batch, Handle, Output
from codedag_lint.simulator.internals import groups
from codedag_lint.simulator.messages import Call, Spec
from codedag_lint.simulator.sites import here

_OPERATIONS = {
    "allreduce_": "all_reduce",
    "allreduce_coalesced_": "all_reduce",
    "reduce_": "reduce",
    "broadcast_": "broadcast",
    "allgather_": "all_gather",
    "_allgather_base_": "all_gather",
    "allgather_coalesced_": "all_gather",
    "allgather_into_tensor_coalesced_": "all_gather",
    "gather_": "gather",
    "gather_into_tensor_": "gather",
    "scatter_": "scatter",
    "reduce_scatter_": "reduce_scatter",
    "_reduce_scatter_base_": "reduce_scatter",
    "reduce_scatter_tensor_coalesced_": "reduce_scatter",
    "alltoall_": "all_to_all",
    "alltoall_base_": "all_to_all",
    "barrier": "barrier",
    "monitored_barrier_": "monitored_barrier",
    "send": "send",
    "recv_": "recv",
    "recv_any_source_": "recv",
}
#: Unregistering is what happens to a library that is collected.
_libraries: list[torch.library.Library] = []


class _Parts(NamedTuple):
    inputs: Sequence[torch.Tensor] = ()
    outputs: Sequence[Output] = ()
    #: The pieces of the outputs, where they are not one each.
    takes: Sequence[Spec] | None = None


def _flat(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    return [tensor for item in value for tensor in _flat(item)]


def _each(value: Any) -> list[Output]:
    return list(map(Output, _flat(value)))


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise RuntimeError(problem)


def _one_for_each_rank(what: str, items: Sequence[object], size: int, times: int = 1) -> None:
    problem = f"The {what} list has {len(items)} tensors, and must have {size * times}."
    _require(len(items) == size * times, problem)


def _rows(tensor: torch.Tensor, splits: Sequence[int], size: int) -> Sequence[torch.Tensor]:
    rows = tensor.size(0)
    if not splits:
        _require(rows % size == 0, "Tensor's dim 0 does not divide equally across group size")
        return tensor.split_with_sizes([rows // size] * size)
    _require(len(splits) == size, "Number of tensor splits not equal to group size")
    _require(sum(splits) == rows, "Split sizes doesn't match total dim 0 size")
    return tensor.split_with_sizes(splits)


def _whole_and_part(whole: torch.Tensor, part: torch.Tensor, size: int) -> None:
    _require(whole.dtype == part.dtype, "The output tensor must have the input tensor's dtype.")
    _require(
        whole.numel() == part.numel() * size,
        f"A tensor of shape {tuple(whole.shape)} is not {size} of shape {tuple(part.shape)}.",
    )


def _gathered(outputs: Any, inputs: Any, size: int) -> _Parts:
    pairs = list(zip(_flat(outputs), _flat(inputs), strict=True))
    for whole, part in pairs:
        _whole_and_part(whole, part, size)
    takes = [spec for _, part in pairs for spec in [tensors.spec_of(part)] * size]
    return _Parts(_flat(inputs), [Output(whole, size) for whole, _ in pairs], takes)


def _scattered(outputs: Any, inputs: Any, size: int) -> _Parts:
    pieces: list[torch.Tensor] = []
    for part, whole in zip(_flat(outputs), _flat(inputs), strict=True):
        _whole_and_part(whole, part, size)
        pieces += whole.detach().reshape(size, *part.shape).unbind()
    return _Parts(pieces, _each(outputs))


def _parts(name: str, values: Sequence[Any], named: Mapping[str, Any], call: Call) -> _Parts:
    """The first value is the output, or the one list of tensors. The second may be the input."""
    first, second = values[:2]
    size, is_root = len(call.group.members), call.root == call.position
    match name:
        case "allreduce_" | "allreduce_coalesced_":
            return _Parts(first, _each(first))
        case "reduce_":
            return _Parts(first, _each(first), None if is_root else ())
        case "broadcast_":
            return _Parts(first, _each(first), ()) if is_root else _Parts((), _each(first))
        case "send":
            return _Parts(first)
        case "recv_" | "recv_any_source_":
            return _Parts((), _each(first))
        case "gather_" | "gather_into_tensor_" if not is_root:
            return _Parts(_flat(second))
        case "allgather_" | "gather_":
            _one_for_each_rank("output", _flat(first), size, len(second))
            return _Parts(second, _each(first))
        case "allgather_coalesced_":
            _one_for_each_rank("output", first, size)
            return _Parts(second, _each(zip(*first, strict=True)))
        case "_allgather_base_" | "allgather_into_tensor_coalesced_" | "gather_into_tensor_":
            return _gathered(first, second, size)
        case "scatter_" if not is_root:
            return _Parts((), _each(first))
        case "scatter_" | "reduce_scatter_" | "alltoall_":
            _one_for_each_rank("input", _flat(second), size)
            if name == "alltoall_":
                _one_for_each_rank("output", first, size)
            return _Parts(_flat(second), _each(first))
        case "_reduce_scatter_base_" | "reduce_scatter_tensor_coalesced_":
            return _scattered(first, second, size)
        case "alltoall_base_":
            taken = _rows(first.detach(), named["output_split_sizes"], size)
            given = _rows(second.detach(), named["input_split_sizes"], size)
            return _Parts(given, [Output(first, size)], list(map(tensors.spec_of, taken)))
    return _Parts()


def _reduce_op(value: Any) -> str:
    kinds: Any = dist.ReduceOp.RedOpType.__members__
    return next((name for name, kind in kinds.items() if int(kind) == value.op()), "UNKNOWN")


def _check(call: Call, parts: _Parts, backend: str) -> None:
    """What a real backend refuses on one rank, before any data moves."""
    size = len(call.group.members)
    _require(call.root is None or 0 <= call.root < size, f"Invalid rank {call.root} of {size}.")
    if call.reduce_op in ("BAND", "BOR", "BXOR"):
        whole = not any(tensor.is_floating_point() for tensor in parts.inputs)
        _require(whole, f"Cannot use ReduceOp.{call.reduce_op} with non-integral dtype")
    if backend != "gloo":
        return
    if call.is_p2p:
        buffers = [*parts.inputs, *(output.tensor for output in parts.outputs)]
        dense = all(tensor.is_contiguous() for tensor in buffers)
        _require(dense, "gloo's send and recv need a contiguous tensor.")
    if call.operation in ("all_gather", "gather") and len(call.gives) == 1:
        even = len({spec.numel for spec in call.takes}) <= 1
        _require(even, f"gloo's {call.operation} needs output tensors of one size.")


def _start(flight: Flight, name: str, values: Sequence[Any], named: Mapping[str, Any]) -> Any:
    process_group = dist.ProcessGroup.unbox(named["process_group"])
    group, backend = groups.describe(process_group)
    root = next((named[key] for key in ("root_rank", "dst", "src") if key in named), None)
    reduce_op = _reduce_op(named["reduce_op"]) if "reduce_op" in named else None
    site = here()
    call = Call(
        _OPERATIONS[name], group, process_group.rank(), site,
        root=root, reduce_op=reduce_op, tag=named.get("tag", 0), on_stream="nccl" in backend,
        is_async=named.get("async_op", site.api in ("isend", "irecv", "batch_isend_irecv")),
    )  # fmt: skip
    parts = _parts(name, values, named, call)
    inputs, outputs, takes = parts
    if reduce_op == "PREMUL_SUM":
        factor = groups.premul_factor()
        inputs = [(tensor.detach() * factor).to(tensor.dtype) for tensor in inputs]
    if takes is None:
        takes = [tensors.spec_of(output.tensor) for output in outputs]
    call = call._replace(gives=tuple(map(tensors.spec_of, inputs)), takes=tuple(takes))
    _check(call, parts, backend)
    for spec in call.gives:
        if reduce_op and not tensors.can_fold(spec.dtype, reduce_op):
            flight.refuse(f"ReduceOp.{reduce_op} of {spec.dtype}")
    return flight.start(call, inputs, list(outputs))


def _kernel(flight: Flight, name: str, operator: Any) -> Callable[..., Any]:
    parameters = [argument.name for argument in operator._schema.arguments]
    # The dispatcher leaves out the last arguments if they have their defaults.
    defaults = {"async_op": True} if "async_op" in parameters else {}
    returns = len(operator._schema.returns)
    below = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)

    def kernel(keys: Any, *values: Any) -> Any:
        if name not in _OPERATIONS:
            flight.refuse(f"c10d::{name}")
        with torch._C.DisableTorchFunction():
            if any(tensor.is_meta for tensor in _flat(values[0])):
                return operator.redispatch(keys & below, *values)
            named = defaults | dict(zip(parameters, values, strict=False))
            handle = _start(flight, name, values, named)
        if not returns:
            handle.wait()
            return None
        return handle.boxed() if returns == 1 else (values[0], handle.boxed())

    return kernel


def _coalesce(flight: Flight) -> None:
    """The fake backend ends a block with a handle that knows nothing of the calls in it."""

    def start(_group: object, _device: object) -> None:
        flight.batch = []

    def end(_group: object, _device: object) -> Batch:
        handles, flight.batch = flight.batch or [], None
        return Batch(handles)

    for name, method in (("_start_coalescing", start), ("_end_coalescing", end)):
        setattr(dist.ProcessGroup, name, method)


def install(flight: Flight) -> None:
    library: Any = torch.library.Library("c10d", "IMPL")  # type: ignore[no-untyped-call]
    _libraries.append(library)
    for full_name in torch._C._dispatch_get_all_op_names():
        namespace, _, name = full_name.partition("::")
        if namespace != "c10d":
            continue
        packet, _, overload = name.partition(".")
        operator = getattr(getattr(torch.ops.c10d, packet), overload or "default")
        if any("ProcessGroup" in str(argument.type) for argument in operator._schema.arguments):
            kernel = _kernel(flight, name, operator)
            library.impl(name, kernel, "BackendSelect", with_keyset=True)
    _coalesce(flight)
    Handle._source_rank = Handle.source_rank  # type: ignore[method-assign,assignment]
