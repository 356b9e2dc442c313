"""Which modules a module imports, and what other modules take from it."""

import ast
from collections.abc import Iterator
from pathlib import Path

from codedag_lint.analysis import names
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.words import STAR_IMPORT

_MAX_REACHED = 200


@per_scope
def imported_paths(module_scope: Scope) -> frozenset[Path]:
    """The files of the project that a module's import statements name."""
    module = module_scope.module
    found: list[names.Symbol] = []
    for scope in module_scope.walk_with("import"):
        for statement in scope.nodes(ast.Import):
            found += [e for alias in statement.names for e in names.absolute(alias.name, module)]
        for node in scope.nodes(ast.ImportFrom):
            for source in names.imported_module(node, module):
                found.append(source)
                if isinstance(source, names.Package):
                    found += [
                        e for a in node.names for e in names.submodule(source, a.name, module)
                    ]
    paths = {each.path for each in found if isinstance(each, names.Package)}
    return frozenset(path for path in paths if path.suffix == ".py")


def imports(module: Module, other: Module) -> bool:
    """Whether importing `module` imports `other`, directly or through the project's files."""
    reached = [module]
    for each in reached:
        paths = imported_paths(each.scope)
        if other.path in paths:
            return True
        if len(reached) < _MAX_REACHED:
            opened = [module.open(path) for path in sorted(paths)]
            reached += [new for new in opened if new and new not in reached]
    return False


def _importers_mentioning(module: Module, word: str) -> Iterator[Module]:
    stem = module.path.parent.name if module.path.stem == "__init__" else module.path.stem
    for path in sorted(module.mentioning(word) & module.mentioning(stem) - {module.path}):
        other = module.open(path) if module.may_be_imported_by(path) else None
        if other and module.path in imported_paths(other.scope):
            yield other


def _from_imports(importer: Module, module: Module) -> set[str]:
    return {
        alias.name
        for scope in importer.scope.walk_with("import")
        for node in scope.nodes(ast.ImportFrom)
        if names.Package(module.path) in names.imported_module(node, importer)
        for alias in node.names
    }


def is_star_imported(module: Module) -> bool:
    """Whether some file of the project says `from module import *`."""
    return any("*" in _from_imports(e, module) for e in _importers_mentioning(module, STAR_IMPORT))


def is_exported(name: str, module: Module) -> bool:
    """Whether other code may get a global of the module from it."""
    listed = names.listed_exports(module.scope)
    if module.path.stem == "__init__" or name in (listed or ()):
        return True
    if listed is None and ("__all__" in module.scope.bindings or is_star_imported(module)):
        return True
    for path in sorted(module.mentioning(name) & module.mentioning(module.path.stem)):
        # `mock.patch("data.cv2.flip")` needs no import statement.
        other = module.open(path) if module.may_be_imported_by(path) else None
        if other and f"{module.path.stem}.{name}" in other.source.text:
            return True
    for importer in _importers_mentioning(module, name):
        scopes = importer.scope.walk_with(name)
        attributes = [(node, scope) for scope in scopes for node in scope.nodes(ast.Attribute)]
        if name in _from_imports(importer, module) or any(
            node.attr == name and names.Package(module.path) in names.meanings(node.value, scope)
            for node, scope in attributes
        ):
            return True
    return False
