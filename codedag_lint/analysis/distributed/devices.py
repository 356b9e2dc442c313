"""NCCL programs that rely on the current device and never choose it."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import has_unpacking
from codedag_lint.analysis.calls import call_sites
from codedag_lint.analysis.distributed.operands import Operation, operations
from codedag_lint.analysis.distributed.programs import relatives_mentioning
from codedag_lint.analysis.distributed.statements import words_in
from codedag_lint.analysis.distributed.trails import sources
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.objects import Constant
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope

#: Words for what chooses the device. A device mesh does it by itself.
_CHOOSERS = (
    "set_device", "set_device_index", "set_device_idx", "set_default_device",
    "CUDA_VISIBLE_DEVICES", "init_device_mesh", "DeviceMesh",
)  # fmt: skip
_CHOSEN_OTHERWISE = re.compile(
    r"cuda\.device\(|device_index\(|with torch\.device\("
    r"|(import|from) (accelerate|deepspeed|ignite|lightning|pytorch_lightning|ray|transformers)\b"
)
_MODE = re.compile(r"dist|rank|ddp|world|gpu|parallel")


class Unchosen(NamedTuple):
    start: Operation
    #: The first call that uses the current device, and how to speak of it.
    use: ast.Call
    scope: Scope
    label: str


def unchosen_devices(module: Module) -> Iterator[Unchosen]:
    for start in operations(module.scope):
        if start.name != "init_process_group" or not _is_unbound_nccl(start):
            continue
        callers = call_sites(start.scope.host) if start.scope.host.is_function else ()
        program = list(dict.fromkeys([module, *(scope.module for _, scope in callers)]))
        if any(_CHOSEN_OTHERWISE.search(each.source.text) for each in program):
            continue
        use = next((found for each in program for found in _uses(each)), None)
        if use and not any(_is_chosen(program, word) for word in _CHOOSERS):
            yield Unchosen(start, *use)


def _is_chosen(program: list[Module], word: str) -> bool:
    modules = relatives_mentioning(program, word)
    in_code = re.compile(rf"^[^#\n]*\b{word}\b", re.MULTILINE)
    return modules is None or any(in_code.search(each.source.text) for each in modules)


def _is_unbound_nccl(start: Operation) -> bool:
    backend, size = start.arguments.get("backend"), start.arguments.get("world_size")
    if backend is None or "device_id" in start.arguments or has_unpacking(start.call):
        return False
    if isinstance(size, ast.Constant) and size.value == 1:
        return False
    if names.dotted(backend, start.scope).endswith(".NCCL"):
        return True
    if isinstance(backend, ast.Attribute):
        # An option, as in `args.backend = "nccl"` or `add_argument("--backend", default="nccl")`.
        option = backend.attr.replace("_", "[-_]")
        given = rf"""(\.{option} *= *|--{option}['"][^()]*default *= *)['"]nccl"""
        if re.search(given, start.scope.module.source.text):
            return True
    evaluator = Evaluator(call_sites)
    values = evaluator.values(backend, evaluator.frame(start.scope))
    return any(isinstance(each, Constant) and str(each.value).lower() == "nccl" for each in values)


def _uses(module: Module) -> Iterator[tuple[ast.Call, Scope, str]]:
    for name, call, scope, arguments, _ in operations(module.scope):
        placed = has_unpacking(call) or arguments.keys() & {"group", "device", "device_ids"}
        if (name == "barrier" or "object" in name) and not placed:
            yield call, scope, f"`{name}`"
    calls = [(call, scope) for scope in module.scopes for call in scope.nodes(ast.Call)]
    for call, scope in sorted(calls, key=lambda site: trees.start(site[0])):
        label = _bare_cuda(call, scope)
        # Under such a test it may be the branch for a single process.
        if label and not any(_MODE.search(words_in(test)) for test, _ in guards(call, scope)):
            yield call, scope, label


def _bare_cuda(call: ast.Call, scope: Scope) -> str:
    method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    given = [each.value for each in call.keywords if each.arg == "device"]
    given += call.args[:1] if method in ("to", "cuda") else []
    if not given:
        return "`.cuda()`" if method == "cuda" and not has_unpacking(call) else ""
    if method in ("autocast", "GradScaler"):
        return ""
    found = _device_names(given[0], scope, wrapped=False)
    return '`"cuda"` without an index' if "cuda" in found and found <= {"cuda", "cpu"} else ""


def _device_names(node: ast.expr, scope: Scope, *, wrapped: bool) -> set[object]:
    """The strings that name a device. None stands for anything else."""
    found: set[object] = set()
    for source, where, _ in sources(node, scope):
        match source:
            case ast.Constant(value):
                found.add(value)
            case ast.Call(function, [name], []) if names.dotted(function, where) == "torch.device":
                found |= {None} if wrapped else _device_names(name, where, wrapped=True)
            case _:
                found.add(None)
    return found
