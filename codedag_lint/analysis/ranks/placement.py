"""A rank of one kind where the other is needed. Both work until the job has a second node."""

import ast

from codedag_lint.analysis.forking import program_spawns
from codedag_lint.analysis.ranks import worlds
from codedag_lint.analysis.ranks.events import Problem
from codedag_lint.analysis.ranks.state import State
from codedag_lint.analysis.ranks.things import Given
from codedag_lint.analysis.ranks.values import DEVICE_COUNT, UNKNOWN, Mark, Value

#: Signs of a file that runs on one machine, as tests do.
_ONE_NODE = (
    "localhost", "127.0.0.1", "Process(", "start_processes(", "import pytest", "import unittest",
    "from unittest",
)  # fmt: skip
_DEVICE_FIRST = ("torch.cuda.set_device", "torch.cuda.device", "torch.accelerator.set_device_index")
#: Where these take the rank, and the name of the number of ranks, which comes before it.
_JOINING = {"DistributedSampler": (2, "num_replicas"), "init_process_group": (4, "world_size")}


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
    position, size_name = _JOINING.get(last, (0, ""))
    rank = given.get(position, "rank") if position and name.startswith("torch.") else None
    if rank and rank.lanes == worlds.LOCAL and Mark.LOCAL in rank.marks:
        size = given.get(position - 1, size_name) or UNKNOWN
        by_node = size.lanes == worlds.NODE_SIZE or size == DEVICE_COUNT
        if not by_node and not _is_for_one_node(state):
            message = f"`{last}` is given the local rank, which repeats on each node"
            state.problems.append(Problem("local-rank-as-global", state.site(node), message))
