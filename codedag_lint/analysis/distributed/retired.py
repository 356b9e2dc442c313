"""Mentions of deprecated and removed APIs, and their replacements in a given torch."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.distributed.statements import around, hosted, words_in
from codedag_lint.analysis.distributed.trails import sources
from codedag_lint.analysis.flow import reads
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Binding, Scope
from codedag_lint.catalog.distributed import Api, apis, is_distributed, lookup

Version = tuple[int, ...]

_PROBE = re.compile(r"\b(hasattr|getattr|dir)\b|version|torch_?(ge|gt|le|lt|greater|less|\d)")
_MISSING = ("attributeerror", "importerror", "modulenotfounderror")


class Mention(NamedTuple):
    api: Api
    node: ast.Attribute | ast.Name | ast.alias
    scope: Scope
    #: The import that brings in a name, or that is the mention.
    imported: Binding | None = None


def newest_torch() -> Version:
    return max(v for api in apis().values() for v in (api.added, api.deprecated) if v)


def is_removed(api: Api, target: Version) -> bool:
    return api.status == "removed" and (api.removed or ()) <= target


def is_deprecated(api: Api, target: Version) -> bool:
    """What a later release removes counts as deprecated until then."""
    retired = api.status != "current" and (api.deprecated or ()) <= target
    return retired and not is_removed(api, target)


def replacement(api: Api, target: Version) -> str:
    """The replacement as the target spells it, or an empty string if it has none."""
    if not api.replacement:
        return ""
    newest = lookup(api.replacement)
    if newest is None:
        return api.replacement
    older = [
        each
        for each in apis().values()
        if each.replacement == newest.name and _home(each.name) == _home(newest.name)
    ]
    for each in (newest, *older):
        present = (each.added or ()) <= target and not is_removed(each, target)
        if present and not is_deprecated(each, target):
            return each.name
    return ""


def is_renamed(api: Api) -> bool:
    """Whether the replacement takes the same positional arguments and means the same."""
    listed = _home(api.name).removesuffix(".distributed_c10d")
    same_home = listed == _home(api.replacement) and not listed.endswith(".checkpoint")
    return api.status == "deprecated" and same_home


def _home(name: str) -> str:
    return name.rpartition(".")[0]


@cache
def _last_names() -> frozenset[str]:
    return frozenset(e.name.rpartition(".")[2] for e in apis().values() if e.status != "current")


def _retired(name: str) -> Api | None:
    api = lookup(name) if is_distributed(name) else None
    return api if api and api.status != "current" else None


@per_scope
def mentions(module_scope: Scope) -> list[Mention]:
    """Those that are not a fallback for some other version of torch."""
    module = module_scope.module
    present = {name for name in _last_names() if name in module.source.text}
    found = _mentions(module, present) if present else ()
    return [e for e in found if not _is_listed(e) and not _is_fallback(e.node, e.scope)]


def _is_listed(mention: Mention) -> bool:
    """A function in a table or a comparison is there to be recognised, under that very name."""
    api, node, scope, _ = mention
    if api.status != "deprecated" or api.form != "function":
        return False
    parent = scope.parents[node]
    if isinstance(parent, ast.Dict):
        return node in parent.keys
    return isinstance(parent, ast.List | ast.Tuple | ast.Set | ast.Compare | ast.Subscript)


def _mentions(module: Module, present: set[str]) -> Iterator[Mention]:
    for scope in module.scopes:
        for node in scope.nodes(ast.Attribute):
            wanted = node.attr in present and isinstance(node.ctx, ast.Load)
            if wanted and (api := _retired(names.dotted(node, scope))):
                yield Mention(api, node, scope)
        for alias in scope.nodes(ast.alias):
            binding = scope.binding_at[alias]
            statement, full = binding.value, alias.name
            if isinstance(statement, ast.ImportFrom):
                origin = "." * statement.level + (statement.module or "")
                full = origin if _retired(origin) else f"{origin}.{alias.name}"
            api = _retired(full)
            if api is None or _is_fallback(alias, scope):
                continue
            yield Mention(api, alias, scope, binding)
            if api.form != "module":
                for name, where in reads(binding):
                    if names.dotted(name, where) == full:
                        yield Mention(api, name, where, binding)


def _is_fallback(node: ast.AST, scope: Scope) -> bool:
    for outer in around(node, scope):
        match outer:
            case ast.Try(body, handlers):
                caught = words_in(*(each.type for each in handlers if each.type))
                broad = "exception" in caught or any(each.type is None for each in handlers)
                if any(name in caught for name in _MISSING) or (broad and len(body) == 1):
                    return True
            case ast.Call(ast.Name("getattr" | "hasattr")):
                return True
            case ast.BoolOp(_, [first, *_]) if _probes(first, scope.host):
                return True
    while True:
        node, scope = hosted(node, scope)
        if any(_probes(test, scope) for test, _ in guards(node, scope)):
            return True
        if scope.parent is None:
            return False
        node, scope = scope.node, scope.parent


def _probes(test: ast.expr, scope: Scope) -> bool:
    """Whether a test asks what this torch has, itself or through a flag."""
    flags = [e for e in ast.walk(test) if isinstance(e, ast.Name | ast.Attribute)]
    origins = [spot.node for e in flags if e in scope.parents for spot in sources(e, scope)]
    values = [each for each in origins if isinstance(each, ast.expr)]
    return bool(_PROBE.search(words_in(test, *values)))
