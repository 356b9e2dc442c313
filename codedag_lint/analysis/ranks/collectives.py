"""The calls of torch.distributed: the events that they are, and what they leave in variables."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis.arguments import by_name
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.ranks import worlds
from codedag_lint.analysis.ranks.events import Event, Kind, Problem
from codedag_lint.analysis.ranks.expressions import Expressions
from codedag_lint.analysis.ranks.operators import item
from codedag_lint.analysis.ranks.state import TURN
from codedag_lint.analysis.ranks.things import Given
from codedag_lint.analysis.ranks.values import (
    GLOBAL_RANK,
    ITEM,
    LOCAL_RANK,
    OWN_INDEX,
    UNKNOWN,
    WORLD_SIZE,
    Group,
    Mark,
    Value,
    computed,
    constant,
    sequence,
)
from codedag_lint.analysis.ranks.worlds import ALL, COUNT, UNSURE, Lanes
from codedag_lint.analysis.scopes import How
from codedag_lint.catalog.distributed import ROOT, Api

#: The positional parameters. `out` is the same on every rank afterwards, and `tensor` must have
#: the same shape on all of them. `both` is both. A name in brackets is torch's own.
_SIGNATURES = {
    "all_reduce": "both(tensor) op group",
    "all_reduce_coalesced": "out(tensors) op group",
    "broadcast": "both(tensor) src group",
    "broadcast_object_list": "both(object_list) src group",
    "reduce": "tensor dst op group",
    "all_gather": "out(tensor_list) tensor group",
    "all_gather_object": "out(object_list) obj group",
    "all_gather_into_tensor": "out(output_tensor) tensor(input_tensor) group",
    "all_gather_single": "out(output_tensor) tensor(input_tensor) group",
    "_all_gather_base": "out(output_tensor) tensor(input_tensor) group",
    "gather": "tensor gather_list dst group",
    "gather_into_tensor": "tensor gather_tensor dst group",
    "gather_single": "tensor gather_tensor dst group",
    "gather_object": "obj object_gather_list dst group",
    "scatter": "tensor scatter_list src group",
    "scatter_object_list": "scatter_object_output_list scatter_object_input_list src group",
    "reduce_scatter": "output input_list op group",
    "reduce_scatter_tensor": "output tensor(input) op group",
    "reduce_scatter_single": "output tensor(input) op group",
    "_reduce_scatter_base": "output tensor(input) op group",
    "all_to_all": "output_tensor_list input_tensor_list group",
    "all_to_all_single": "output input output_split_sizes input_split_sizes group",
    "barrier": "group",
    "monitored_barrier": "group",
    "send": "tensor dst group tag",
    "isend": "tensor dst group tag",
    "send_object_list": "object_list dst group",
    "recv": "tensor src group tag",
    "irecv": "tensor src group tag",
    "recv_object_list": "object_list src group",
}
_ALWAYS_TRUE = ("is_available", "is_initialized")
_VIEWS = ("view", "detach", "reshape", "flatten", "squeeze", "unsqueeze", "values", "items")
_DEFAULTS = {"op": "SUM", "dst": 0, "src": 0}


class _Call:
    """A call's arguments, under the names in `_SIGNATURES`."""

    def __init__(self, node: ast.Call, given: Given, signature: str) -> None:
        self.values: dict[str, Value] = {}
        self.nodes: dict[str, ast.expr] = {}
        self.parameters = [word.partition("(")[0] for word in signature.split()]
        own = [word.rstrip(")").rpartition("(")[2] for word in signature.split()]
        written = by_name(node, own)
        for index, (parameter, name) in enumerate(zip(self.parameters, own, strict=True)):
            for role in ("out", "tensor") if parameter == "both" else (parameter,):
                if value := given.get(index, name):
                    self.values[role] = value
                if name in written:
                    self.nodes[role] = written[name]


def distributed_call(state: Expressions, node: ast.Call, api: Api, given: Given) -> Value:
    owner, _, name = api.name.rpartition(".")
    if api.participation == "group-lifecycle":
        return _lifecycle(state, node, name, given)
    if api.participation not in ("collective", "p2p"):
        return _query(name, given) if owner == ROOT else UNKNOWN
    if owner != ROOT or name not in _SIGNATURES:
        return _other(state, node, api, given)
    call = _Call(node, given, _SIGNATURES[name])
    event = _in_group(state, Event(Kind.COLLECTIVE, name, (state.site(node),)), call, given)
    if api.participation == "p2p":
        event = _point_to_point(event, call, given)
        is_waited = getattr(state.scope.parents.get(node), "attr", "") == "wait"
        state.emit(event._replace(blocks=event.blocks or is_waited))
    else:
        if name == "monitored_barrier":
            event = event._replace(operation="barrier")
        state.emit(event._replace(arguments=tuple(_agreed(call, given))))
        _check_shape(state, event, call)
    first = call.nodes.get(call.parameters[0])
    if "out" in call.nodes:
        synchronise(state, call.nodes["out"])
    elif (api.participation == "p2p" or name.startswith("scatter")) and first:
        # Ranks often share a decision this way, so nothing is known of what arrives.
        synchronise(state, first)
    return UNKNOWN


def _other(state: Expressions, node: ast.Call, api: Api, given: Given) -> Value:
    """A functional collective, a method of a group, or another with a signature of its own."""
    name = api.name.rpartition(".")[2]
    if api.participation == "p2p":
        state.emit(Event(Kind.SEND, name, (state.site(node),), members=None, blocks=False))
        return UNKNOWN
    groups = [each.thing for each in given.everything if isinstance(each.thing, Group)]
    named = [value for key, value in given.keywords if "group" in key or key == "no_dist"]
    plain = len(given.positional) < 2 and not named and api.form != "method"
    members = groups[0].members if groups else ALL if plain else None
    written = "a group" if members is None and not groups and api.form != "method" else ""
    state.emit(Event(Kind.COLLECTIVE, name, (state.site(node),), members, written))
    first = given.positional[0] if given.positional else UNKNOWN
    return Value(graph=first.graph)


def _query(name: str, given: Given) -> Value:
    if name in _ALWAYS_TRUE:
        return constant(True)
    if name == "get_node_local_rank":
        return LOCAL_RANK
    if name not in ("get_rank", "get_world_size"):
        return UNKNOWN
    members = members_of(given.get(0, "group"))
    if members == ALL:
        return GLOBAL_RANK if name == "get_rank" else WORLD_SIZE
    if name == "get_world_size":
        return Value(marks=Mark.WORLD)
    if members is None:
        return Value(worlds.GLOBAL, Mark.GROUP | Mark.GUESS)
    ranks: list[object] = [-1] * COUNT
    for world in worlds.WORLDS:
        for index, lane in enumerate(worlds.lanes_of(members & world)):
            ranks[lane] = index
    return Value(tuple(ranks), Mark.GROUP)


def members_of(group: Value | None) -> int | None:
    if group is None:
        return ALL
    if isinstance(group.thing, Group):
        return group.thing.members
    return ALL if group.lanes == (None,) * COUNT else None


def _in_group(state: Expressions, event: Event, call: _Call, given: Given) -> Event:
    group = call.values.get("group")
    if group is None and not given.complete:
        return event._replace(members=None)
    members = members_of(group)
    may_be_default = members is None and group is not None and group.thing is None
    written = call.nodes.get("group") if may_be_default else None
    return event._replace(members=members, group_text=state.site(written).text if written else "")


def _lifecycle(state: Expressions, node: ast.Call, name: str, given: Given) -> Value:
    if name == "init_process_group":
        written = by_name(node, ("backend", "init_method", "timeout", "world_size", "rank"))
        for parameter, value in (("rank", OWN_INDEX), ("world_size", WORLD_SIZE)):
            target = written.get(parameter)
            if isinstance(target, ast.Name | ast.Attribute) and not state.held(target).firm.lanes:
                state.assign(target, value)
    if not name.startswith("new_"):
        return Value(thing=Group(None)) if name == "split_group" else UNKNOWN
    local = given.get(4, "use_local_synchronization")
    ranks = (given.get(0, "ranks") or constant(None)).firm
    if local is None or local.constant is False:
        agreed = (("ranks", ranks.lanes),) if ranks.lanes and name == "new_group" else ()
        state.emit(Event(Kind.NEW_GROUP, name, (state.site(node),), arguments=agreed))
    if name != "new_group":
        return sequence([Value(thing=Group(None)), UNKNOWN])
    inside = computed(lambda rank, listed: listed is None or rank in listed, GLOBAL_RANK, ranks)
    known = inside.lanes is not None and UNSURE not in inside.lanes and not ranks.by_rank
    return Value(thing=Group(worlds.mask_of(inside.lanes or ()) if known else None))


def _point_to_point(event: Event, call: _Call, given: Given) -> Event:
    sends = "send" in event.operation
    peer = call.values.get("dst" if sends else "src", constant(None) if given.complete else UNKNOWN)
    relative = any(key.startswith("group_") for key, _ in given.keywords)
    known = None if Mark.GUESS in peer.marks or relative else peer.firm.lanes
    tag = call.values.get("tag", constant(0)).firm.lanes or (UNSURE,) * COUNT
    return event._replace(
        kind=Kind.SEND if sends else Kind.RECEIVE,
        arguments=(("peer", known), ("tag", tag)) if known else (),
        blocks=not event.operation.startswith("i"),
    )


def _agreed(call: _Call, given: Given) -> Iterator[tuple[str, Lanes]]:
    keywords = dict(given.keywords)
    for name, default in _DEFAULTS.items():
        relative = keywords.get(f"group_{name}")
        # Only in the default group is a rank within the group the global one.
        is_comparable = relative is None or members_of(call.values.get("group")) == ALL
        if name in call.parameters and given.complete and is_comparable:
            value = (call.values.get(name) or relative or constant(default)).firm
            # None stands for the default, or for a rank within the group.
            if value.lanes and None not in value.lanes and Mark.GUESS not in value.marks:
                yield name, value.lanes
    tensor = call.values.get("tensor", UNKNOWN)
    if tensor.dtype:
        yield "dtype", tensor.dtype
    if tensor.shape and not tensor.ragged and not _sized_for_each(call):
        yield "shape", tensor.shape


def _sized_for_each(call: _Call) -> bool:
    """NCCL can gather tensors of different sizes, if the list has each rank's own."""
    if call.parameters[:2] != ["out", "tensor"]:
        return False
    outputs = call.values.get("out", UNKNOWN)
    return bool(outputs.fields) and not item(outputs).ragged and item(outputs).lengths is None


def _check_shape(state: Expressions, event: Event, call: _Call) -> None:
    tensor = call.values.get("tensor", UNKNOWN)
    ragged = Mark.RAGGED in tensor.marks and state.active == ALL
    ragged = (
        ragged or worlds.shapes_differ(tensor.shape, state.active)
    ) and TURN not in state.within
    is_list = event.operation == "all_gather"
    unsure = _sized_for_each(call) or (is_list and not call.values.get("out", UNKNOWN).fields)
    if ragged and event.members == ALL and not unsure:
        message = (
            f"{event.label} needs one shape on all ranks, but this one's length differs by rank"
        )
        state.problems.append(Problem("shape-mismatch", event.trail[0], message))


def synchronise(state: Expressions, node: ast.expr, depth: int = 0) -> None:
    """A collective has written into this, and so into whatever shares its memory."""
    match node:
        case ast.List(elements) | ast.Tuple(elements):
            for each in elements:
                synchronise(state, each, depth)
        case ast.Call(ast.Attribute(owner, method)) if method in _VIEWS:
            synchronise(state, owner, depth)
        case ast.Attribute(owner, "data"):
            synchronise(state, owner, depth)
        case ast.Name() | ast.Attribute() | ast.Subscript():
            old = state.held(node)
            new = old.synchronised()
            if new.field(ITEM) is None and not new.fields:
                new = new._replace(shape=None if old.ragged else old.shape)
            state.update(node, new)
    if isinstance(node, ast.Name) and depth < 3:
        for binding in definitions(node, state.scope):
            shared = isinstance(binding.value, ast.expr) and binding.scope is state.scope
            if shared and binding.how in (How.LOOP, How.ASSIGNMENT):
                assert isinstance(binding.value, ast.expr)
                if not isinstance(binding.value, ast.List) or binding.how is How.LOOP:
                    synchronise(state, binding.value, depth + 1)
