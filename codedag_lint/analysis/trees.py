"""Walks the nodes of one scope, without recursion."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
ScopeNode = ast.Module | ast.ClassDef | Function | Comprehension

NESTED_SCOPES: tuple[type[ScopeNode], ...] = (
    ast.FunctionDef,
    ast.AsyncFunctionDef,
    ast.Lambda,
    ast.ClassDef,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
)
_LEAVES = (ast.Name, ast.Constant, ast.MatchSingleton, ast.Global, ast.Nonlocal, ast.alias)
_PLAIN_FIELDS = frozenset({
    "arg", "attr", "conversion", "ctx", "is_async", "is_lazy", "kwd_attrs", "level", "module",
    "op", "ops", "rest", "simple", "str", "type_comment",
})  # fmt: skip


class _ChildFields(dict[type, tuple[str, ...] | None]):
    """The fields of each node type that hold nodes. None for a node that opens a scope."""

    def __missing__(self, kind: type) -> tuple[str, ...] | None:
        fields = () if kind in _LEAVES else getattr(kind, "_fields", ())
        wanted = tuple(field for field in fields if field not in _PLAIN_FIELDS)
        self[kind] = None if kind in NESTED_SCOPES else wanted
        return self[kind]


_FIELDS = _ChildFields()


def parameters(node: Function) -> list[ast.arg]:
    args = node.args
    variadic = filter(None, (args.vararg, args.kwarg))
    return [*args.posonlyargs, *args.args, *args.kwonlyargs, *variadic]


def _outside(node: ScopeNode) -> list[ast.AST]:
    """The parts of a scope's node that the enclosing scope evaluates."""
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *node.bases, *node.keywords]
    if isinstance(node, Comprehension):
        return [node.generators[0].iter]
    assert isinstance(node, Function)
    parts: list[ast.expr | None] = [*node.args.defaults, *node.args.kw_defaults]
    if not isinstance(node, ast.Lambda):
        parts += [*node.decorator_list, node.returns]
        parts += [arg.annotation for arg in parameters(node)]
    return list(filter(None, parts))


def inside(node: ScopeNode) -> list[ast.AST]:
    """The parts of a scope's node that run in that scope."""
    if isinstance(node, ast.Lambda):
        return [node.body]
    if isinstance(node, Comprehension):
        first, *others = node.generators
        results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        return [first.target, *first.ifs, *others, *results]
    return list(node.body)


def children(node: Any) -> list[ast.AST]:
    """The child nodes that belong to the same scope as `node`."""
    kind = type(node)
    if kind is ast.Attribute:
        return [node.value]
    if kind is ast.Call:
        return [node.func, *node.args, *node.keywords]
    fields = _FIELDS[kind]
    if fields is None:
        return _outside(node)
    found: list[Any] = []
    for field in fields:
        value = getattr(node, field)
        if type(value) is list:
            # A dict has None for the key of a `**`.
            found += filter(None, value) if kind is ast.Dict else value
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def group_by_type(roots: Iterable[ast.AST]) -> defaultdict[type, list[Any]]:
    """All nodes from `roots` down that are in their scope.

    This is the linter's hottest loop, so it does the work of `children` in line.
    """
    groups: defaultdict[type, list[Any]] = defaultdict(list)
    queue: list[Any] = list(roots)
    name, constant, attribute, call = ast.Name, ast.Constant, ast.Attribute, ast.Call
    for node in queue:
        kind = type(node)
        groups[kind].append(node)
        if kind is name or kind is constant:
            continue
        if kind is attribute:
            queue.append(node.value)
        elif kind is call:
            queue.append(node.func)
            queue += node.args
            queue += node.keywords
        elif (fields := _FIELDS[kind]) is None:
            queue += _outside(node)
        else:
            for field in fields:
                value = getattr(node, field)
                if type(value) is list:
                    queue += value
                elif value is not None:
                    queue.append(value)
    return groups


def start(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def last_name(node: ast.expr) -> str:
    """`c` for `a.b.c` and for `c`, and empty for any other expression."""
    if type(node) is ast.Attribute:
        return node.attr
    return node.id if type(node) is ast.Name else ""


def is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
