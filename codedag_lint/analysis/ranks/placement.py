"""A rank of one kind where the other is needed. Both work until the job has a second node."""

import ast

from codedag_lint.analysis.forking import program_spawns
from codedag_lint.analysis.ranks import worlds
from codedag_lint.analysis.ranks.events import Problem
from codedag_lint.analysis.ranks.state import State
from codedag_lint.analysis.ranks.things import Given
from codedag_lint.analysis.ranks.values import Mark, Value

_ONE_NODE = ("localhost", "127.0.0.1", "Process(", "start_processes(")
_DEVICE_FIRST = ("torch.cuda.set_device", "torch.cuda.device", "torch.accelerator.set_device_index")


def _is_for_one_node(state: State) -> bool:
    module = state.scope.module
    return any(sign in module.source.text for sign in _ONE_NODE) or program_spawns(module)


def check_device(state: State, node: ast.expr, index: Value | None) -> None:
    if index is None or index.lanes != worlds.GLOBAL or Mark.GLOBAL not in index.marks:
        return
    rule = "global-rank-as-device"
    reported = any(each.rule == rule and not each.entrance for each in state.problems)
    if not reported and state.active == worlds.ALL and not _is_for_one_node(state):
        message = "The global rank is used as a device index, which a second node does not have"
        state.problems.append(Problem(rule, state.site(node), message))


def check_call(state: State, node: ast.Call, name: str, given: Given) -> None:
    """`name` is a library function's dotted name, or a dot and a method's name."""
    if name in _DEVICE_FIRST or name in (".cuda", ".to"):
        check_device(state, node, given.get(0, "device"))
    elif name == "torch.device":
        check_device(state, node, given.positional[-1] if given.positional else None)
    elif name.startswith("torch.") and given.keywords:
        listed = given.get(None, "device_ids")
        check_device(state, node, listed and listed.field(0))
        check_device(state, node, given.get(None, "device") or given.get(None, "device_id"))
    last = name.rpartition(".")[2]
    position = {"DistributedSampler": 2, "init_process_group": 4}.get(last)
    rank = given.get(position, "rank") if position and name.startswith("torch.") else None
    if rank and rank.lanes == worlds.LOCAL and Mark.LOCAL in rank.marks:
        size = given.get(position and position - 1, "num_replicas")
        by_node = size is not None and size.lanes == worlds.NODE_SIZE
        if not by_node and not _is_for_one_node(state):
            message = f"`{last}` is given the local rank, which repeats on each node"
            state.problems.append(Problem("local-rank-as-global", state.site(node), message))
