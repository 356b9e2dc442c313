"""Which module an import statement leads to."""

import ast
from functools import lru_cache
from pathlib import Path

from codedag_lint.analysis.project import Module
from codedag_lint.analysis.symbols import OPS, External, Package, Symbol, Symbols, external

_OPS_MARKER = "__codedag_ops__"


def absolute(name: str, module: Module) -> Symbols:
    """The module that `import name` gives."""
    top, *rest = name.split(".")
    path = module.locate_top(top)
    return _descend(_package(path, module) if path else (External(top),), rest, module)


def _descend(symbols: Symbols, parts: list[str], module: Module) -> Symbols:
    for part in parts:
        symbols = submodule(symbols[0], part, module) if symbols else ()
    return symbols


def imported_module(node: ast.ImportFrom, module: Module) -> Symbols:
    """The module that a `from` statement imports from."""
    known: dict[ast.ImportFrom, Symbols] = module.memo[imported_module]
    if node not in known:
        known[node] = _imported_module(node, module)
    return known[node]


def _imported_module(node: ast.ImportFrom, module: Module) -> Symbols:
    if not node.level:
        return absolute(node.module or "", module)
    start = _enclosing_package(node.level, module)
    return _descend(start, node.module.split(".") if node.module else [], module)


def _enclosing_package(level: int, module: Module) -> Symbols:
    """What so many dots stand for."""
    known: dict[int, Symbols] = module.memo[_enclosing_package]
    if level not in known and level <= len(module.path.parents):
        folder = module.path.parents[level - 1]
        package = module.locate(folder.parent, folder.name) if folder.name else None
        known[level] = (Package(package if package and package.parent == folder else folder),)
    return known.get(level, ())


def _package(path: Path, module: Module) -> Symbols:
    """A module of the project, unless it is a copy of our own `ops`."""
    if path in module.project.ops_copies:
        return (External(OPS),)
    if path.name == "__init__.py":
        opened = module.open(path)
        if opened and _OPS_MARKER in opened.source.text and _OPS_MARKER in opened.scope.bindings:
            return (External(OPS),)
    return (Package(path),)


@lru_cache(maxsize=4096)
def _folder_of(package: Path) -> Path | None:
    if package.suffix != ".py":
        return package
    return package.parent if package.name == "__init__.py" else None


def submodule(symbol: Symbol, name: str, module: Module) -> Symbols:
    if not isinstance(symbol, Package):
        return external(symbol.name, name) if isinstance(symbol, External) else ()
    folder = _folder_of(symbol.path)
    found = folder and module.locate(folder, name)
    return _package(found, module) if found else ()
