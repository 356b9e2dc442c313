"""What the text of the user's loaded modules says that the script may yet do."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from codedag_lint.simulator.sites import here, is_users


def _names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case (
                ast.Attribute(attr=name)
                | ast.Call(func=ast.Name(id=name))
                | ast.alias(name=name)
                | ast.ImportFrom(module=str(name))
            ):
                yield name.lower()


@cache
def tree_of(filename: str) -> ast.Module | None:
    try:
        return ast.parse(Path(filename).read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None


@cache
def _words(filename: str) -> frozenset[str] | None:
    if (tree := tree_of(filename)) is None:
        return None
    return frozenset(word for name in _names(tree) for word in name.replace(".", "_").split("_"))


def may_use(*words: str) -> bool:
    """Whether one is part of a name that is called or imported, or of an attribute."""
    modules = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    paths = {path for module in modules if isinstance(path := module.get("__file__"), str)}
    files = {path for path in paths if path.endswith(".py") and is_users(path)}
    found = [_words(path) for path in files | {line.filename for line in here().lines}]
    return not found or any(each is None or not each.isdisjoint(words) for each in found)
