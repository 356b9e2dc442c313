"""When a deferred image may be stored in a dict that the function did not write out itself.

The function must have no second name for the dict, and each caller must have given it up.
"""

import ast

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import is_method, positional_names
from codedag_lint.analysis.flow import definitions, flow
from codedag_lint.analysis.scopes import Binding, How, Scope
from codedag_lint.analysis.spots import key_of
from codedag_lint.analysis.tails import marks

#: The position or the keyword of an argument.
Slot = int | str
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_HOLDERS = (ast.Tuple, ast.List, ast.Dict, ast.IfExp, ast.BoolOp, ast.keyword)
_COPIERS = ("copy", "deepcopy", "dict", "OrderedDict")
_KEY_LISTS = ("keys", "fields", "names")


def slots(name: ast.Name, scope: Scope) -> set[Slot]:
    """The arguments of the function that a variable may be, or may have been made from."""
    positional = positional_names(scope)[is_method(scope) :] if scope.is_function else []
    found: set[Slot] = set()
    pending = [name]
    for read in pending:
        for binding in definitions(read, scope):
            if binding.how is How.PARAMETER and binding.name in positional:
                found |= {binding.name, positional.index(binding.name)}
            pending += [
                each
                for each in _sources(binding.value, scope)
                if each.id == read.id and each not in pending
            ]
    return found


def _sources(value: ast.AST | None, scope: Scope) -> list[ast.Name]:
    """The variables that a call may give back."""
    if not isinstance(value, ast.Call) or trees.last_name(value.func) in _COPIERS:
        return []
    given = [*value.args, *(each.value for each in value.keywords)]
    plain = (marks.ungiven(each, scope) for each in given)
    return [each for each in plain if isinstance(each, ast.Name)]


def is_private(name: ast.Name, scope: Scope) -> bool:
    """Whether the function reaches a dict through this variable alone."""
    bindings = definitions(name, scope)
    if not bindings or scope.owner(name.id) is not scope or name.id in scope.captured:
        return False
    reads = (read for each in bindings for read in flow(scope).reads(each))
    return all(_is_received(each, scope) for each in bindings) and not any(
        _gets_second_name(read, scope) for read in reads
    )


def _is_received(binding: Binding, scope: Scope) -> bool:
    if binding.how is How.PARAMETER:
        is_own = binding.name in positional_names(scope)[is_method(scope) :]
        return is_own and scope.name != "__getitem__"
    if binding.how is not How.ASSIGNMENT or binding.indices:
        return False
    match binding.value:
        case ast.Call(ast.Attribute(_, "get" | "setdefault")):
            return False
        case ast.Call():
            others = (e for e in _sources(binding.value, scope) if e.id != binding.name)
            return not any(
                _has_keys(each.id, scope) and reads_after(each, binding.value, scope)
                for each in others
            )
    return isinstance(binding.value, ast.Dict | ast.DictComp)


def _gets_second_name(read: ast.Name, scope: Scope) -> bool:
    outer = (
        each
        for each in scope.ancestors(read)
        if not isinstance(each, _HOLDERS) and not marks.mark(each, "give", scope)
    )
    match user := next(outer):
        case ast.Call() if read in _sources(user, scope) and not is_last_use(read, user, scope):
            is_dropped = isinstance(scope.parents[user], ast.Expr | ast.If)
            return not (is_dropped or names.dotted(marks.callee(user, scope), scope))
    return isinstance(user, ast.Assign | ast.AnnAssign | ast.NamedExpr)


def _has_keys(name: str, scope: Scope) -> bool:
    """Whether the function treats a variable as a dict."""
    subscripts = (e for e in scope.nodes(ast.Subscript) if isinstance(key_of(e.slice), str))
    made = (each.value for each in scope.bindings.get(name, ()))
    return any(getattr(each.value, "id", "") == name for each in subscripts) or any(
        isinstance(each, ast.Dict)
        or (isinstance(each, ast.Call) and names.dotted(each.func, scope) == "builtins.dict")
        for each in made
    )


def is_looped_key(item: ast.Subscript, scope: Scope) -> bool:
    """Whether it is `sample[key]`, for a parameter and in a loop over names."""
    if not (isinstance(item.value, ast.Name) and isinstance(item.slice, ast.Name)):
        return False
    owners, keys = definitions(item.value, scope), definitions(item.slice, scope)
    is_given = bool(owners) and all(each.how is How.PARAMETER for each in owners)
    return (
        is_given and bool(keys) and all(e.how is How.LOOP and _gives_names(e.value) for e in keys)
    )


def _gives_names(iterable: ast.AST | None) -> bool:
    if isinstance(iterable, ast.Tuple | ast.List):
        return all(isinstance(key_of(each), str) for each in iterable.elts)
    named = iterable.func if isinstance(iterable, ast.Call) else iterable
    return isinstance(named, ast.expr) and trees.last_name(named).lower().endswith(_KEY_LISTS)


def reads_after(name: ast.Name, node: ast.expr | ast.stmt, scope: Scope) -> list[ast.Name]:
    """The reads of a variable's present value that may come after a node."""
    loops = {each for each in scope.ancestors(node) if isinstance(each, _LOOPS)}
    found: set[ast.Name] = set()
    for binding in definitions(name, scope):
        target = binding.node if isinstance(binding.node, ast.Name) else None
        made = trees.start(target) if target else (0, 0)
        is_renewed = target and made < trees.start(node) and loops <= {*scope.ancestors(target)}
        found |= {
            read
            for read in flow(scope).reads(binding)
            if trees.start(read) >= trees.end(node)
            or (loops and (not is_renewed or trees.start(read) < made))
        }
    return sorted(found, key=trees.start)


def is_last_use(name: ast.Name, call: ast.Call, scope: Scope) -> bool:
    match scope.parents[call]:
        case ast.Assign([ast.Name(target)]) if target == name.id:
            return True
    return not reads_after(name, call, scope)


def may_give(argument: ast.expr, call: ast.Call, scope: Scope) -> bool:
    """Whether the caller will not look at an argument again, unless as the call's result."""
    if not isinstance(argument, ast.Name):
        is_copy = isinstance(argument, ast.Call) and trees.last_name(argument.func) in _COPIERS
        return is_copy or isinstance(argument, ast.Dict) or _is_received_from(argument, scope)
    mentions = [each for each in ast.walk(call) if getattr(each, "id", "") == argument.id]
    is_passed_once = sum(not isinstance(scope.parents.get(e), ast.Subscript) for e in mentions) == 1
    return is_passed_once and is_private(argument, scope) and is_last_use(argument, call, scope)


def _is_received_from(call: ast.expr, scope: Scope) -> bool:
    if not isinstance(call, ast.Call) or trees.last_name(call.func) in ("get", "setdefault"):
        return False
    return not any(_has_keys(each.id, scope) for each in _sources(call, scope))
