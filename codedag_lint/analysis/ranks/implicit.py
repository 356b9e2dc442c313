"""The collectives, ranks and guards that libraries hide behind a call or an attribute."""

import ast
from dataclasses import replace

from codedag_lint.analysis import names
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.memo import remembered
from codedag_lint.analysis.ranks import worlds
from codedag_lint.analysis.ranks.builtins import is_layer_with_buffers
from codedag_lint.analysis.ranks.collectives import members_of
from codedag_lint.analysis.ranks.events import A_MESH, Event, Kind, Site
from codedag_lint.analysis.ranks.expressions import Expressions
from codedag_lint.analysis.ranks.overwriting import synchronise
from codedag_lint.analysis.ranks.things import Function, Given, Library, Manager, Object
from codedag_lint.analysis.ranks.values import (
    GLOBAL_RANK,
    LOCAL_RANK,
    UNKNOWN,
    WORLD_SIZE,
    Mark,
    Value,
    computed,
    sequence,
)
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.trees import last_name
from codedag_lint.catalog.libraries import Behaviour, behaviour_of, libraries

CALL = "()"
NUMBERS = {
    "global-rank": GLOBAL_RANK,
    "local-rank": LOCAL_RANK,
    "node-rank": Value(worlds.NODE),
    "world-size": WORLD_SIZE,
    "main": computed(lambda rank: rank == 0, GLOBAL_RANK),
    "local-main": computed(lambda rank: rank == 0, LOCAL_RANK),
    "last": computed(lambda rank, size: rank == size - 1, GLOBAL_RANK, WORLD_SIZE),
}
_MANAGERS = ("first", "local-first", "join", "no-sync")
#: Among the members that are off: the object lives on a mesh that may be a part of the job.
_MESH = "mesh"


def behaviour(name: str, scope: Scope) -> Behaviour | None:
    """From the user's config, or else from the tables."""
    if role := scope.module.project.roles.get(name):
        return Behaviour(role)
    return behaviour_of(name) if name.partition(".")[0] in libraries().packages else None


def instance_of(cls: Scope) -> Object:
    bases = [each.name for each in names.lineage(cls) if isinstance(each, names.External)]
    known = (behaviour(name, cls) for name in bases)
    return Object(cls, next((each.gives for each in known if each and each.gives), ""))


def library_member(owner: Value, name: str) -> Value | None:
    thing = owner.thing
    if not isinstance(thing, Object):
        return None
    row = libraries().types.get(thing.type_name, {}).get(name)
    if row is None:
        return None
    if name in thing.off:
        row = row._replace(role="", backward=row.backward and "group" not in thing.off)
    switch = owner.field("require_backward_grad_sync")
    if switch and switch.lanes and not any(switch.lanes) and Mark.EITHER not in switch.marks:
        row = row._replace(backward=False)
    # Whether it is a property or a method, the value that stands for it serves as both.
    member = Library(f"{thing.type_name}.{name}", row, owner._replace(fields=()))
    if row.role in NUMBERS:
        return NUMBERS[row.role]._replace(thing=member)
    return Value(thing=member)


def dtensor_member(name: str, scope: Scope) -> Value | None:
    """A method that only a `DTensor` has, of a value of which nothing else is known."""
    if name != "full_tensor" or f"def {name}" in scope.module.source.text:
        return None
    return library_member(Value(thing=Object(None, "DTensor", frozenset({_MESH}))), name)


def as_object(value: Value) -> Value:
    """A member that is used as an object, as in `self.trainer.is_global_zero`."""
    thing = value.thing
    if isinstance(thing, Library) and thing.receiver and thing.behaviour and thing.behaviour.gives:
        off = thing.receiver.thing.off & {_MESH}
        return Value(thing=Object(None, thing.behaviour.gives, off))
    return value


def library_call(state: Expressions, node: ast.Call, callee: Library, given: Given) -> Value:
    row = callee.behaviour
    assert row
    first = given.positional[0] if given.positional else UNKNOWN
    named = ((key, value) for key, at in row.positions if (value := given.get(at, "")))
    given = replace(given, keywords=(*given.keywords, *named))
    if row.role in NUMBERS:
        return NUMBERS[row.role] if not given.everything else UNKNOWN
    if row.role in _MANAGERS and _applies(row, callee, given):
        return Value(thing=Manager(role=row.role))
    if row.role.startswith("only-"):
        is_function = isinstance(first.thing, Function)
        return Value(thing=replace(first.thing, only=row.role)) if is_function else UNKNOWN
    is_call = callee.name.endswith(CALL)
    if row.role in ("collective", "barrier") and _applies(row, callee, given):
        state.emit(_event(state, node, callee, given))
        for argument in (
            node.args if "broadcast" in callee.name or "all_reduce" in callee.name else ()
        ):
            synchronise(state, argument)
    if is_call and not row.gives:
        type_name = callee.name.partition(".")[0]
        # Ranks that share a model are given different data, unless they are seen not to be.
        is_common = Mark.COMMON in first.marks and not any(e.varies for e in given.everything)
        marks = Mark.NONE if is_common else Mark.VARIES
        graph = f"{type_name} on {A_MESH}" if _is_on_a_part(callee, Given()) else type_name
        return Value(marks=marks, graph=graph if row.backward else "")
    result = _made(row, callee, given, first)
    if row.marks and node.args:
        state.update(node.args[0], result)
    if row.gives and isinstance(state.scope.parents.get(node), ast.Assign):
        return _unpacked(result, state.scope.parents[node])
    return result


def _unpacked(result: Value, statement: ast.AST) -> Value:
    """`model, optimizer, loader = prepare(...)`: whichever of them is then called is the model."""
    match statement:
        case ast.Assign([ast.Tuple(targets)]):
            return sequence([result] * len(targets))
    return result


def _applies(row: Behaviour, callee: Library, given: Given) -> bool:
    if row.only_if and (given.get(None, row.only_if) or UNKNOWN).constant is not True:
        return False
    switch = given.get(None, row.unless_off) if row.unless_off else None
    if switch and (switch.constant is False or switch.constant is None):
        return False
    disabling = given.get(None, row.unless) if row.unless else None
    if (disabling and disabling.constant not in (False, None)) or (
        row.unless and not given.complete
    ):
        return False
    if row.when == "axes":
        count = Value((given.get(1, "mesh_shape") or UNKNOWN).lengths).constant
        return isinstance(count, int) and count > 1
    receiver = callee.receiver.thing if callee.receiver else Object()
    return {"buffers": receiver.has_buffers, "training": receiver.training}.get(row.when, True)


def _event(state: Expressions, node: ast.Call, callee: Library, given: Given) -> Event:
    row, site = callee.behaviour, state.site(node)
    assert row
    group = next((value for key, value in given.keywords if key.endswith("group")), None)
    is_users = callee.name in state.scope.module.project.roles
    event = Event(Kind.COLLECTIVE if is_users else Kind.IMPLICIT, "", (site,), members_of(group))
    if callee.receiver and "group" in callee.receiver.thing.off:
        event = event._replace(members=None)
    elif _is_on_a_part(callee, given):
        event = event._replace(members=None, group_text=A_MESH)
    if row.role == "barrier":
        return event._replace(operation="barrier")
    owner, _, name = callee.name.rpartition(".")
    if name == CALL:
        kind = Kind.BUFFERS if row.when == "buffers" else Kind.IMPLICIT
        return event._replace(kind=kind, operation=f"the forward pass of {owner}")
    if name == "backward":
        return event._replace(operation=f"the backward pass of {owner}")
    return event._replace(operation=callee.name if callee.receiver else name)


def backward_pass(site: Site, graph: str) -> Event:
    type_name, _, mesh = graph.partition(" on ")
    operation = f"the backward pass of {type_name}"
    return Event(Kind.IMPLICIT, operation, (site,), None if mesh else worlds.ALL, mesh)


def _is_on_a_part(callee: Library, given: Given) -> bool:
    """Only a mesh that `init_device_mesh` has made, and not a slice of it, has every rank."""
    if callee.receiver and _MESH in callee.receiver.thing.off:
        return True
    meshes = (as_object(value) for key, value in given.keywords if key.endswith("mesh"))
    return any(e.constant is not None and e.thing != Object(None, "DeviceMesh") for e in meshes)


def _made(row: Behaviour, callee: Library, given: Given, first: Value) -> Value:
    if row.gives == "same":
        return callee.receiver or first
    if not row.gives:
        return UNKNOWN
    keywords = dict(given.keywords)
    off = {
        member
        for keyword, members in row.off
        if not given.complete or (keyword in keywords and keywords[keyword].constant is not True)
        for member in members
    }
    if any(members_of(e) != worlds.ALL for key, e in given.keywords if key.endswith("group")):
        off.add("group")
    if _is_on_a_part(callee, given):
        off.add(_MESH)
    inner = first.thing if isinstance(first.thing, Object) else Object()
    has_buffers = inner.has_buffers or (
        inner.cls is not None and _has_buffers(inner.cls, inner.cls)
    )
    return Value(thing=Object(None, row.gives, frozenset(off), has_buffers, inner.training))


@remembered(False)
def _has_buffers(maker: Scope, _scope: Scope) -> bool:
    """Whether making this class, or calling this function, always makes a buffer."""
    functions = [maker]
    if maker.is_class:
        classes = [each for each in names.lineage(maker) if isinstance(each, Scope)]
        functions = [f for cls in classes for f in cls.children.values() if f.name == "__init__"]
    for function in functions:
        for call, symbol in names.called_symbols(function).items():
            makes = (
                last_name(call.func) == "register_buffer"
                or (isinstance(symbol, names.External) and is_layer_with_buffers(symbol.name))
                or (isinstance(symbol, Scope) and _has_buffers(symbol, symbol))
            )
            if makes and not any(guards(call, function)):
                return True
    return False
