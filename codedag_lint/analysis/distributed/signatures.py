"""The parameters of torch.distributed's in-place operations."""

from typing import NamedTuple

#: The leading parameters. `>` marks the one that receives the result, and `=` the one whose shape
#: all ranks must agree on.
_WRITTEN = {
    "_all_gather_base": ">output_tensor =input_tensor group async_op",
    "_reduce_scatter_base": ">output =input op group async_op",
    "all_gather": ">tensor_list =tensor group async_op",
    "all_gather_coalesced": ">output_tensor_lists input_tensor_list group async_op",
    "all_gather_into_tensor": ">output_tensor =input_tensor group async_op",
    "all_gather_object": ">object_list obj group",
    "all_gather_single": ">output_tensor =input_tensor group async_op",
    "all_reduce": ">=tensor op group async_op",
    "all_reduce_coalesced": ">tensors op group async_op",
    "all_to_all": ">output_tensor_list input_tensor_list group async_op",
    "all_to_all_single": ">output input output_split_sizes input_split_sizes group async_op",
    "barrier": "group async_op device_ids",
    "batch_isend_irecv": "p2p_op_list",
    "broadcast": ">=tensor src group async_op",
    "broadcast_object_list": ">=object_list src group device",
    "gather": "=tensor >gather_list dst group async_op",
    "gather_into_tensor": "=tensor >gather_tensor dst group async_op",
    "gather_object": "obj >object_gather_list dst group",
    "gather_single": "=tensor >gather_tensor dst group async_op",
    "init_process_group": "backend init_method timeout world_size rank",
    "irecv": ">tensor src group tag",
    "isend": "tensor dst group tag",
    "monitored_barrier": "group",
    "recv": ">tensor src group tag",
    "recv_object_list": ">object_list src group device",
    "reduce": ">=tensor dst op group async_op",
    "reduce_scatter": ">output input_list op group async_op",
    "reduce_scatter_single": ">output =input op group async_op",
    "reduce_scatter_tensor": ">output =input op group async_op",
    "scatter": ">=tensor scatter_list src group async_op",
    "scatter_object_list": ">scatter_object_output_list scatter_object_input_list src group",
    "send": "tensor dst group tag",
    "send_object_list": "object_list dst group device",
}


class Signature(NamedTuple):
    parameters: tuple[str, ...]
    #: The parameter that receives the result, or an empty string.
    output: str
    #: The parameter that needs one shape on all ranks, or an empty string.
    shaped: str


def _parsed(text: str) -> Signature:
    words = {word.lstrip(">="): word for word in text.split()}
    output, shaped = (next((name for name in words if sign in words[name]), "") for sign in ">=")
    return Signature(tuple(words), output, shaped)


SIGNATURES = {name: _parsed(text) for name, text in _WRITTEN.items()}
