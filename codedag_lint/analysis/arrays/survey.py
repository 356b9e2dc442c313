"""Finds the operations of a module that the tables know."""

import ast
import re

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.matching import Operation, method_names
from codedag_lint.analysis.arrays.reach import (
    MEDIA_SOURCES,
    has_media_method,
    library_name,
    may_hold_media,
    reaches_media,
)
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Binding, How, Scope

_LIBRARIES = (*MEDIA_SOURCES, "numpy.", "scipy.", f"{names.OPS}.")
_PACKAGES = frozenset(name.partition(".")[0] for name in _LIBRARIES)
_INDENTED_IMPORT = re.compile(r"[ \t]+(?:from [\w.]+ )?import ")
_TELLING_CALLS = (".astype(", ".convert(", "Compose(", "import_module(")
_TELLING_WORDS = ("cv2", "PIL", "pil_", "librosa", "numpy", ".astype(", ".convert(")


def _may_have_arrays(module: Module) -> bool:
    """Whether the file imports an array library or something that leads to one, or uses one."""
    text = module.source.text
    if any(word in text for word in _TELLING_CALLS) or _has_inner_import(text):
        return True
    imports = [each for each in module.scope.binding_at.values() if each.how is How.IMPORT]
    # A library's name settles it without opening another file.
    if any(
        getattr(each.node, "name", "").partition(".")[0] in ("numpy", "cv2") for each in imports
    ):
        return True
    return "*" in module.scope.bindings or any(
        _leads_to_arrays(symbol, module)
        for each in imports
        for symbol in names.binding_meanings(each)
    )


def _has_inner_import(text: str) -> bool:
    starts = (text.rfind("\n", 0, found.start()) + 1 for found in re.finditer(r"import \w", text))
    return any(_INDENTED_IMPORT.match(text, start) for start in starts)


@per_scope
def _tells_of_arrays(module_scope: Scope) -> bool:
    return any(word in module_scope.module.source.text for word in _TELLING_WORDS)


def _leads_to_arrays(symbol: names.Symbol, importer: Module) -> bool:
    if isinstance(symbol, Scope):
        return reaches_media(symbol) if symbol.is_function else has_media_method(symbol)
    if isinstance(symbol, Binding):
        return _tells_of_arrays(symbol.scope.module.scope)
    if isinstance(symbol, names.Package):
        is_plain = symbol.path.suffix == ".py" and symbol.path.stem != "__init__"
        opened = importer.open(symbol.path) if is_plain else None
        return opened is None or _tells_of_arrays(opened.scope)
    name = f"{library_name(symbol)}."
    if name.startswith("torchvision."):
        return "pil_" in importer.source.text or "default_loader" in importer.source.text
    return name.partition(".")[0] in _PACKAGES


def _candidates(scope: Scope) -> list[ast.expr | ast.stmt]:
    calls = names.called_symbols(scope).items()
    found: list[ast.expr | ast.stmt] = [
        call for call, symbol in calls if symbol and library_name(symbol).startswith(_LIBRARIES)
    ]
    others: list[ast.expr | ast.stmt] = [*scope.nodes(ast.BinOp), *scope.nodes(ast.UnaryOp)]
    others += [node for node in scope.nodes(ast.AugAssign) if isinstance(node.target, ast.Name)]
    methods = [call for call, symbol in calls if symbol is None]
    others += [call for call in methods if trees.last_name(call.func) in method_names()]
    return found + others if others and may_hold_media(scope) else found


@per_scope
def survey(module_scope: Scope) -> list[Operation]:
    """In the order of the source, and within an expression from the inside out."""
    scopes = module_scope.module.scopes if _may_have_arrays(module_scope.module) else []
    nodes = [(node, scope) for scope in scopes for node in _candidates(scope)]
    nodes.sort(key=lambda pair: (trees.end(pair[0]), -pair[0].lineno, -pair[0].col_offset))
    return [found for node, scope in nodes if (found := operation_at(node, scope))]
