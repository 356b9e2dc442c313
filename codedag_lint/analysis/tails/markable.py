"""The functions in which marks would be of no use, or would do harm."""

import ast

from codedag_lint.analysis import trees
from codedag_lint.analysis.scopes import Scope

_PLAIN_DECORATORS = ("staticmethod", "classmethod", "override", "final", "accepts")


def why_unmarkable(function: Scope) -> str:
    """A clause, if marks in the function would be of no use or would break it."""
    decorators = (trees.last_name(getattr(each, "func", each)) for each in function.decorators)
    if other := [name for name in decorators if name not in _PLAIN_DECORATORS]:
        return f"passes through the decorator `{other[0]}`, which may keep it"
    if isinstance(function.node, ast.AsyncFunctionDef):
        return "passes through a coroutine"
    return "passes through code that TorchScript may compile" if _may_be_scripted(function) else ""


def _may_be_scripted(function: Scope) -> bool:
    """Whether a file that names the function, or its module class, also scripts something."""
    owner, module = function.parent, function.module
    is_member = owner is not None and owner.is_class
    if is_member and function.name != "forward":
        return False
    name = owner.name if owner and is_member else function.name
    paths = module.mentioning("jit") & module.mentioning(name) if name.isidentifier() else ()
    return any("jit.script" in module.text_of(path) for path in (module.path, *sorted(paths)))


def is_generator(function: Scope) -> bool:
    return bool(function.nodes(ast.Yield) or function.nodes(ast.YieldFrom))
