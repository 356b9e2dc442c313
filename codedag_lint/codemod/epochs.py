"""Adds a call of `set_epoch` to the loop over epochs."""

import ast

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.distributed.results import assigned_to
from codedag_lint.analysis.distributed.samplers import Unseeded
from codedag_lint.analysis.distributed.statements import around, path_of, receiving_call
from codedag_lint.analysis.members import is_own_attribute, self_name, stored_attributes
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.finding import Edit, Fix, Position


def set_epoch(unseeded: Unseeded) -> Fix | str:
    """A fix, or the reason why there is none."""
    _, scope, loop, loop_scope = unseeded
    source = scope.module.source
    if loop_scope.module is not scope.module:
        return "the loop is in another file"
    match loop:
        case ast.For(ast.Name(epoch), ast.Call(ast.Name("range" | "trange")), [first, *_]):
            pass
        case _:
            return "the loop has no variable that counts the epochs"
    if any(isinstance(e, ast.Attribute) and e.attr == "set_epoch" for e in ast.walk(loop)):
        return "the loop already calls a `set_epoch`"
    sampler = _spelling(unseeded)
    if not sampler:
        return "no name in the loop is certain to be this sampler"
    start = source.place(first).start
    indent = source.line(start.row)[: start.column - 1]
    if indent.strip() or getattr(first, "decorator_list", None):
        return "the loop's body does not begin with a line of its own"
    row = start.row
    while source.line(row - 1).lstrip().startswith("#"):  # A comment stays with its statement.
        row -= 1
    line = f"{indent}{sampler}.set_epoch({epoch}){source.newline}"
    edit = Edit(Position(row, 1), Position(row, 1), line)
    return Fix(f"Call `{sampler}.set_epoch({epoch})`", (edit,), safe=False)


def _spelling(unseeded: Unseeded) -> str:
    """The sampler as the loop can name it: by its own variable, or through its loader's."""
    call, scope = unseeded.call, unseeded.scope
    if name := _holder(call, unseeded):
        return name
    loader = receiving_call(call, scope)
    if loader and names.dotted(loader.func, scope).endswith(".DataLoader"):
        given = any(each.arg == "sampler" and each.value is call for each in loader.keywords)
        if given and (name := _holder(loader, unseeded)):
            return f"{name}.sampler"
    return ""


def _holder(value: ast.Call, unseeded: Unseeded) -> str:
    _, scope, loop, loop_scope = unseeded
    statement = scope.parents[value]
    target = assigned_to(statement)
    if isinstance(target, ast.Name):
        owner = loop_scope.owner(target.id)
        if owner is not scope or len(scope.all_bindings(target.id)) != 1:
            return ""
        if loop_scope is not scope:
            return target.id if scope.parents[statement] is scope.node else ""
        certain = scope.parents[statement] in around(loop, scope)
        return target.id if certain and trees.start(value) < trees.start(loop) else ""
    if isinstance(target, ast.Attribute) and _is_fixed_attribute(target, scope, loop_scope):
        return path_of(target) if scope.parents[statement] is scope.node else ""
    return ""


def _is_fixed_attribute(target: ast.Attribute, method: Scope, other: Scope) -> bool:
    """Whether `__init__` alone sets it, and `other` is a method of the same object."""
    cls = method.parent
    if cls is None or other.parent is not cls or other is method or method.name != "__init__":
        return False
    if not is_own_attribute(target, method) or self_name(other) != self_name(method):
        return False
    return len(stored_attributes(cls)[target.attr]) == 1
