"""The uses of CUDA in the code that a loader's workers run."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import by_name
from codedag_lint.analysis.calls import calls_named
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.names import External
from codedag_lint.analysis.objects import (
    Arguments,
    Constant,
    Frame,
    Instance,
    Supplied,
    Value,
    Values,
    is_of_project,
)
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import key_of
from codedag_lint.analysis.trees import last_name
from codedag_lint.analysis.workers import WorkerEvaluator

_ON_CUDA = External("a value on a CUDA device")
#: The functions of `torch.cuda` that start the CUDA runtime. Seeding and asking for devices do not.
_STARTING = (
    "set_device", "current_device", "synchronize", "init", "Stream", "current_stream",
    "default_stream", "get_device_name", "get_device_properties", "get_device_capability",
    "get_rng_state", "mem_get_info", "FloatTensor", "DoubleTensor", "HalfTensor", "ByteTensor",
    "IntTensor", "LongTensor", "BoolTensor",
)  # fmt: skip
_CUDA_CALLS = frozenset(f"torch.cuda.{name}" for name in _STARTING)
_CUDA_LIBRARIES = ("cupy.", "cupyx.", "cv2.cuda.", "cv2.cuda_")
_HARMLESS = ("torch.device", "cupy.get_array_module", "cv2.cuda.getCudaEnabledDeviceCount")
_NOT_ON_DEVICE = ("pin_memory", "current_device", "get_device_name", "get_device_capability")
_LEAVES_DEVICE = ("cpu", "numpy", "item", "tolist", "size", "dim", "numel", "to", "get", "asnumpy")


class CudaUse(NamedTuple):
    node: ast.expr
    frame: Frame
    #: For a value that was put on the device earlier, the call that did so.
    origin: Supplied | None = None


class CudaEvaluator(WorkerEvaluator):
    """Also follows the tensors and models that a call puts on a CUDA device."""

    def evaluate(self, node: ast.expr, frame: Frame) -> Values:
        if isinstance(node, ast.Attribute):
            found = super().evaluate(node, frame)
            default = _flag_defaults(frame.scope.module.scope).get(node.attr)
            is_open = not any(isinstance(each, Constant) or is_of_project(each) for each in found)
            return (Constant(default.value),) if default and is_open else found
        if not isinstance(node, ast.Call) or last_name(node.func) in _NOT_ON_DEVICE:
            return super().evaluate(node, frame)
        if _starts_cuda(node, frame, self):
            return (Instance(_ON_CUDA, Arguments((Supplied(node, frame),))),)
        if isinstance(node.func, ast.Attribute) and node.func.attr not in _LEAVES_DEVICE:
            on_device = tuple(filter(_origin, self.values(node.func.value, frame)))
            return on_device or super().evaluate(node, frame)
        return super().evaluate(node, frame)


@per_scope
def _flag_defaults(module_scope: Scope) -> dict[str, ast.Constant]:
    """What a run without flags uses for a device or a number of workers."""
    defaults = {}
    for call, _ in calls_named("add_argument", module_scope.module):
        flags = [flag for each in call.args if (flag := str(key_of(each))).startswith("--")]
        default = by_name(call, ()).get("default")
        if flags and isinstance(default, ast.Constant) and default.value is not None:
            name = flags[0][2:].replace("-", "_")
            if "device" in name or "workers" in name:
                defaults[name] = default
    return defaults


def _origin(value: Value) -> Supplied | None:
    if isinstance(value, Instance) and value.maker == _ON_CUDA and value.arguments:
        return value.arguments.positional[0]
    return None


def put_on_cuda(values: Values) -> Supplied | None:
    """The call that put the values on CUDA, if none of them is anything else but None."""
    found = [_origin(value) for value in values if value != Constant(None)]
    return found[0] if found and all(found) else None


def _is_cuda_device(value: Value, evaluator: Evaluator) -> bool:
    if isinstance(value, Constant):
        return str(value.value).startswith("cuda") or type(value.value) is int
    if not isinstance(value, Instance) or not isinstance(value.maker, External):
        return False
    if value.maker.name == "torch.device" and value.arguments:
        kinds = evaluator.all_values(value.arguments.everything[:1])
        return any(_is_cuda_device(each, evaluator) for each in kinds)
    return value.maker.name == "torch.cuda.current_device"


def _starts_cuda(call: ast.Call, frame: Frame, evaluator: Evaluator) -> bool:
    library = names.dotted(call.func, frame.scope)
    if library in _HARMLESS:
        return False
    if library in _CUDA_CALLS or library.startswith(_CUDA_LIBRARIES):
        return True
    method = call.func.attr if isinstance(call.func, ast.Attribute) and not library else ""
    if method in ("cuda", "pin_memory"):
        return True
    if method == "type":
        return any(names.dotted(each, frame.scope) in _CUDA_CALLS for each in call.args)
    if not (library.startswith("torch") or method == "to" or method.startswith("new_")):
        return False
    devices = [each.value for each in call.keywords if each.arg in ("device", "map_location")]
    devices += call.args[:1] if method == "to" else []
    return any(
        _is_cuda_device(value, evaluator)
        for device in devices
        for value in evaluator.values(device, frame)
    )


def cuda_uses(frame: Frame, evaluator: Evaluator) -> Iterator[CudaUse]:
    scope = frame.scope
    for call in scope.nodes(ast.Call):
        if _starts_cuda(call, frame, evaluator) and evaluator.may_run(call, frame):
            yield CudaUse(call, frame)
    used = [call.func for call in scope.nodes(ast.Call)]
    used += [item.value for item in scope.nodes(ast.Subscript)]
    used += [side for node in scope.nodes(ast.BinOp) for side in (node.left, node.right)]
    for node in used:
        is_global = isinstance(node, ast.Name) and scope.owner(node.id).parent is None
        if is_global or isinstance(node, ast.Attribute):
            origin = put_on_cuda(evaluator.values(node, frame))
            if origin and origin.frame.scope is not scope and evaluator.may_run(node, frame):
                yield CudaUse(node, frame, origin)
