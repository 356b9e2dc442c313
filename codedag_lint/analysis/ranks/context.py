"""Values that a run did not see being made: globals, attributes, and its own parameters.

They are looked up where they are assigned, whatever the order of events. A collective may have
overwritten them since, so nothing is believed of their data, and their constants are soft.
"""

import ast
from collections.abc import Callable, Iterator, Sequence

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import (
    by_name,
    default_of,
    has_unpacking,
    is_decorated,
    is_method,
    passed,
    positional_names,
)
from codedag_lint.analysis.calls import call_sites, calls_named, modules_mentioning
from codedag_lint.analysis.exports import imported_paths
from codedag_lint.analysis.members import self_name, stored_attributes
from codedag_lint.analysis.memo import per_scope, per_word, remembered
from codedag_lint.analysis.ranks import operators
from codedag_lint.analysis.ranks.implicit import behaviour, instance_of
from codedag_lint.analysis.ranks.things import Function, Object
from codedag_lint.analysis.ranks.values import (
    LOCAL_RANK,
    OWN_INDEX,
    UNKNOWN,
    Mark,
    Value,
    constant,
    joined,
)
from codedag_lint.analysis.ranks.worlds import UNSURE
from codedag_lint.analysis.scopes import Binding, How, Scope, value_scope

#: Evaluates an expression with no variables bound.
Evaluate = Callable[[ast.expr, Scope], Value]

SPAWNERS = ("multiprocessing.spawn", "multiprocessing.start_processes", ".spawn.spawn")
_STARTERS = ("spawn", "start_processes", "Process")
#: What Lightning passes to the methods of its subclasses.
_HOOK_PARAMETERS = {"trainer": "Trainer", "pl_module": "LightningModule"}
_NEVER_A_RANK = ("Tensor", "str", "float", "dtype", "device", "Parameter", "Size", "bytes", "Path")
_HOLDERS = (
    "Optional", "Union", "list", "List", "tuple", "Tuple", "dict", "Dict", "Sequence", "Iterable",
)  # fmt: skip
_MAX_SOURCES = 12
_RANK_WORDS = ("rank", "main", "master", "primary", "leader", "chief", "world", "gpu", "root")


def bound(binding: Binding, evaluate: Evaluate) -> Value:
    return _bound((binding, evaluate), binding.scope)


@remembered(UNKNOWN)
def _bound(key: tuple[Binding, Evaluate], scope: Scope) -> Value:
    binding, evaluate = key
    if binding.how is How.PARAMETER:
        return _parameter(binding, evaluate).without_data().soft
    if not isinstance(binding.value, ast.expr) or binding.how is How.WITH:
        return UNKNOWN
    value = evaluate(binding.value, value_scope(binding))
    if binding.how is How.LOOP:
        value = operators.item(value)
    for index in binding.indices:
        value = UNKNOWN if index is None else operators.indexed(value, constant(index))
    value = value.without_data()._replace(shape=None)
    if scope is scope.module.scope and isinstance(binding.value, ast.Constant):
        outer = [evaluate(*store) for store in _stores_by_importers(binding)]
        if outer:
            return _settled(joined([value, *outer]).without_data()._replace(shape=None))
    is_final = len(scope.owner(binding.name).all_bindings(binding.name)) == 1
    return value if is_final and not (value.by_rank and value.fields) else _settled(value)


def _stores_by_importers(binding: Binding) -> list[tuple[ast.expr, Scope]]:
    """What other files put in a placeholder, as in `comm.LOCAL_GROUP = group`."""
    found = []
    if getattr(binding.value, "value", None) in (None, False, True, -1):
        for other in modules_mentioning(binding.scope.module, binding.name):
            for (owner, name), stores in _attribute_stores(other.scope, (binding.name,)).items():
                if name == binding.name and _names_module(owner, other.scope, binding.scope):
                    found += stores
    return found[:_MAX_SOURCES]


def _names_module(name: str, user: Scope, module_scope: Scope) -> bool:
    path = module_scope.module.path
    if name == (path.parent.name if path.stem == "__init__" else path.stem):
        return True
    imports = (each for scope in user.walk_with(name) for each in scope.bindings.get(name, ()))
    return any(names.Package(path) in names.binding_meanings(each) for each in imports)


def _settled(value: Value) -> Value:
    return value.synchronised() if value.by_rank and value.fields else value.soft


def _parameter(binding: Binding, evaluate: Evaluate) -> Value:
    function, name = binding.scope, binding.name
    assert function.parent and isinstance(binding.node, ast.arg)
    if name == self_name(function):
        of_class = is_decorated(function, "classmethod")
        return Value(thing=Function(function.parent) if of_class else instance_of(function.parent))
    if _is_never_a_rank(binding.node.annotation):
        return UNKNOWN
    default = default_of(function, name)
    usual = evaluate(default, function.parent) if default else UNKNOWN
    found = list(_spawned_with(function, name, evaluate))
    for call, scope in call_sites(function)[:_MAX_SOURCES]:
        argument = passed(call, function).get(name)
        hidden = UNKNOWN if has_unpacking(call) else usual
        found.append(evaluate(argument, scope) if argument else hidden)
    value = joined(found) if found else usual
    if not found and name in _HOOK_PARAMETERS and function.parent.is_class:
        is_hook = instance_of(function.parent).type_name
        value = Value(thing=Object(None, _HOOK_PARAMETERS[name])) if is_hook else value
    if value.thing is None and binding.node.annotation:
        return value._replace(thing=_annotated(binding.node.annotation, function.parent))
    return value


def _is_never_a_rank(annotation: ast.expr | None) -> bool:
    """The callers' files need not be opened for such a parameter."""
    match annotation:
        case ast.Subscript(outer, inner):
            return trees.last_name(outer) in _HOLDERS and _is_never_a_rank(inner)
        case ast.Tuple(parts):
            return all(map(_is_never_a_rank, parts))
        case ast.BinOp(left, _, right):
            return _is_never_a_rank(right) and _is_never_a_rank(left)
        case ast.Constant(value):
            return value is None or value is ...
    return annotation is not None and trees.last_name(annotation) in _NEVER_A_RANK


def _annotated(annotation: ast.expr, scope: Scope) -> Object | None:
    cls = names.resolve(annotation, scope)
    if isinstance(cls, Scope) and cls.is_class:
        return instance_of(cls)
    row = behaviour(cls.name, scope) if isinstance(cls, names.External) else None
    return Object(None, row.gives) if row and row.gives not in ("", "same") else None


def started(call: ast.Call, scope: Scope) -> tuple[ast.expr, list[ast.expr | None]] | None:
    """The function that a call runs in a process for each rank, and its arguments.

    None among them stands for the index of the process.
    """
    library = names.dotted(call.func, scope)
    if library.endswith(SPAWNERS):
        given = by_name(call, ("fn", "args"))
        function, first = given.get("fn"), [None]
    elif trees.last_name(call.func) == "Process":
        given = by_name(call, ("group", "target", "name", "args"))
        function, first = given.get("target"), []
    else:
        return None
    counters = {name for name, each in scope.bindings.items() if each[-1].how is How.LOOP}
    listed: list[ast.expr] = getattr(given.get("args"), "elts", [])
    rest = [None if trees.last_name(e) in counters and not first else e for e in listed]
    return (function, [*first, *rest]) if function else None


def _spawned_with(function: Scope, name: str, evaluate: Evaluate) -> Iterator[Value]:
    own = positional_names(function)[is_method(function) :]
    for arguments, scope in _starts(function) if name in own else ():
        for argument in arguments[own.index(name) :][:1]:
            yield evaluate(argument, scope) if argument else OWN_INDEX


@per_scope
def _starts(function: Scope) -> list[tuple[list[ast.expr | None], Scope]]:
    module, found = function.module, []
    words = function.name, module.path.stem, "multiprocessing"
    others = [] if is_method(function) else modules_mentioning(module, *words, calling=_STARTERS)
    for each in (module, *others):
        for starter in _STARTERS:
            for call, scope in calls_named(starter, each):
                target, arguments = started(call, scope) or (None, [])
                if target and function in names.meanings(target, scope):
                    found.append((arguments, scope))
    return found


def stored(cls: Scope, name: str, evaluate: Evaluate) -> Value | None:
    """What a class's methods put in `self.name`."""
    return _stored((cls, name, evaluate), cls)


def is_fixed(cls: Scope, name: str, user: Scope) -> bool:
    """Whether only constructors assign an attribute, in its class and in the file of `user`."""
    classes = [each for each in names.lineage(cls) if isinstance(each, Scope)]
    setters = {at.name for each in classes for _, at in stored_attributes(each).get(name, ())}
    from_outside = any(key[1] == name for key in _attribute_stores(user.module.scope, (name,)))
    return setters <= {"__init__"} and not from_outside


_NOTHING: Value | None = None


@remembered(_NOTHING)
def _stored(key: tuple[Scope, str, Evaluate], _scope: Scope) -> Value | None:
    cls, name, evaluate = key
    classes = [each for each in names.lineage(cls) if isinstance(each, Scope)]
    stores = [store for each in classes for store in stored_attributes(each).get(name, ())]
    if not stores:
        return None
    values = [evaluate(node, method) for node, method in stores[:_MAX_SOURCES]]
    initial = [
        value for value, (_, at) in zip(values, stores, strict=False) if at.name == "__init__"
    ]
    declared = [each.bindings[name][-1] for each in classes if name in each.bindings]
    initial += [bound(each, evaluate) for each in declared[:1]]
    value = joined(values)
    if not value.by_rank and initial and initial[0].constant in (False, 0):
        # A flag or a count is taken to be as it started, on a rank that is not seen to change it.
        value = Value(initial[0].lanes, value.marks & ~Mark.EITHER, thing=value.thing)
    return _settled(value.without_data()._replace(shape=None))


def by_convention(node: ast.Attribute, scope: Scope, evaluate: Evaluate) -> Value:
    """`args.rank`, where this file or one that it imports assigns to `args.rank`."""
    if not any(word in node.attr.lower() for word in _RANK_WORDS):
        return UNKNOWN
    return _by_convention((trees.last_name(node.value), node.attr, evaluate), scope.module.scope)


@remembered(UNKNOWN)
def _by_convention(key: tuple[str, str, Evaluate], module_scope: Scope) -> Value:
    owner, name, evaluate = key
    module = module_scope.module
    imported = imported_paths(module_scope) & module.mentioning(owner) & module.mentioning(name)
    others = [other for path in sorted(imported) if (other := module.open(path))]
    users = modules_mentioning(module, owner, name)
    others += [other for other in users if module.path in imported_paths(other.scope)]
    found = []
    for each in (module, *others):
        stores = _attribute_stores(each.scope, (name,)).get((owner, name), ())
        found += [evaluate(value, scope) for value, scope in stores[:_MAX_SOURCES]]
        found += [evaluate(*default) for default in _flag_defaults(each.scope).get(name, ())]
        # Launchers pass this flag.
        if name == "local_rank" and any(
            f in each.source.text for f in ("-local_rank", "-local-rank")
        ):
            found.append(LOCAL_RANK)
    known = [value for value in found if value.lanes and value.constant is UNSURE]
    return Value(known[0].lanes, joined(known).marks) if known else UNKNOWN


@per_word
def _attribute_stores(
    scopes: Sequence[Scope],
) -> dict[tuple[str, str], list[tuple[ast.expr, Scope]]]:
    table: dict[tuple[str, str], list[tuple[ast.expr, Scope]]] = {}
    for scope in scopes:
        pairs = [
            (target, node.value) for node in scope.nodes(ast.Assign) for target in node.targets
        ]
        for target, value in pairs:
            if isinstance(target, ast.Tuple):
                pairs += [(each, _part(value, index)) for index, each in enumerate(target.elts)]
            elif isinstance(target, ast.Attribute) and trees.last_name(target.value) != "self":
                key = (trees.last_name(target.value), target.attr)
                table.setdefault(key, []).append((value, scope))
    return table


@per_scope
def _flag_defaults(module_scope: Scope) -> dict[str, list[tuple[ast.expr, Scope]]]:
    table: dict[str, list[tuple[ast.expr, Scope]]] = {}
    for call, scope in calls_named("add_argument", module_scope.module):
        default = by_name(call, ()).get("default")
        for flag in call.args if default else ():
            name = str(getattr(flag, "value", "")).lstrip("-").replace("-", "_")
            table.setdefault(name, []).append((default or flag, scope))
    return table


def _part(value: ast.expr, index: int) -> ast.expr:
    return ast.copy_location(ast.Subscript(value, ast.Constant(index), ast.Load()), value)
