"""How a module gets at `ops`: under which name, from where, and with which new line."""

import ast
import keyword
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.exports import is_star_imported
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Binding, How, Scope
from codedag_lint.catalog.finding import Edit, Position
from codedag_lint.codemod.expressions import CannotRewrite

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Access(NamedTuple):
    name: str
    edits: tuple[Edit, ...] = ()


def access(
    module: Module, scopes: Collection[Scope], row: int, vendored: Path | None, first_use: int
) -> Access:
    """For code in these scopes, from a row on. Raises CannotRewrite.

    A new import goes before the row `first_use`. Fixes that agree on that share the edit.
    """
    for binding in _imports_of_ops(module.scope):
        name = binding.name
        is_hidden = any(
            each.owner(name) is not module.scope or name in each.bindings
            for each in scopes
            if each is not module.scope
        )
        if not is_hidden and getattr(binding.node, "lineno", row) <= row:
            return Access(name)
    name = _free_name(module.scope)
    return Access(name, (insertion(module, statement(module, name, vendored), first_use),))


@per_scope
def _imports_of_ops(module_scope: Scope) -> list[Binding]:
    """Those that are made unconditionally, and never replaced."""
    return [
        first
        for first, *_ in module_scope.bindings.values()
        if first.how is How.IMPORT
        and names.binding_meanings(first) == (names.External(names.OPS),)
        and first.value in module_scope.module.source.tree.body
        and len(module_scope.all_bindings(first.name)) == 1
    ]


@per_scope
def _free_name(module_scope: Scope) -> str:
    module = module_scope.module
    scopes = module.scopes if re.search(r"ops\d*\b", module.source.text) else [module_scope]
    taken = {node.id for scope in scopes for node in scope.nodes(ast.Name)}
    taken.update(name for scope in scopes for name in scope.bindings)
    # A star import, into this module or from it, can carry someone else's `ops` across ours.
    if "*" in taken or module.path.stem == "__init__" or is_star_imported(module):
        taken.add("ops")
    choices = ("ops", "codedag_ops", *(f"codedag_ops{n}" for n in range(2, len(taken) + 3)))
    return next(name for name in choices if name not in taken)


def statement(module: Module, name: str, vendored: Path | None) -> str:
    """The import that binds `name` to `ops`. Raises CannotRewrite."""
    package, last = _location(module, vendored) if vendored else ("codedag_lint", "ops")
    imported = last if name == last else f"{last} as {name}"
    return f"from {package} import {imported}" if package else f"import {imported}"


def _location(module: Module, copy: Path) -> tuple[str, str]:
    """A folder counts as being on Python's path only if something shows that it is."""
    layout = module.layout
    depth = max((node.level for node in module.scope.nodes(ast.ImportFrom)), default=0)
    starts = [(root, "") for root in _roots_in_use(module)]
    starts += [(up, "." * level) for level, up in enumerate(module.path.parents[:depth], 1)]
    starts += [(root, "") for root in module.project.search_paths]
    # A script in a package may be run by path or with `-m`, which put different folders first.
    is_script_in_package = layout.package and "__main__" in module.source.text
    if not is_script_in_package:
        starts.append((layout.base, ""))
    for start, dots in starts:
        parts = copy.relative_to(start).parts if copy.is_relative_to(start) else ()
        if parts and all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
            return dots + ".".join(parts[:-1]), parts[-1]
    cure = "Name" if is_script_in_package else "Keep the copy beside the code, or name"
    raise CannotRewrite(
        f"nothing shows that this file can import ops from `{copy.parent.name}/{copy.name}`. "
        f"{cure} the folder on Python's path in the config key `src`"
    )


def _roots_in_use(module: Module) -> Iterator[Path]:
    nodes = [(scope.nodes(ast.Import), scope.nodes(ast.ImportFrom)) for scope in module.scopes]
    imported = [alias.name for plain, _ in nodes for node in plain for alias in node.names]
    imported += [node.module or "" for _, froms in nodes for node in froms if not node.level]
    for name in imported:
        found = module.locate_top(name.partition(".")[0])
        if found:
            yield found.parents[found.name == "__init__.py"]


def insertion(module: Module, text: str, first_use: int) -> Edit:
    """After the imports at the top, so that whatever they do to `sys.path` has been done."""
    source, body = module.source, module.source.tree.body
    anchor = None
    for index, node in enumerate(body):
        is_docstring = index == 0 and ast.get_docstring(source.tree, clean=False) is not None
        if is_docstring or isinstance(node, ast.Import | ast.ImportFrom):
            anchor = index
        elif isinstance(node, _DEFINITIONS) or trees.end(node)[0] >= first_use:
            break
    if anchor is None:
        row = min(each.lineno for each in (body[0], *getattr(body[0], "decorator_list", ())))
        gap = source.newline * (3 if isinstance(body[0], _DEFINITIONS) else 1)
        return Edit(Position(row, 1), Position(row, 1), text + gap)
    end = source.place(body[anchor]).end
    if anchor + 1 < len(body) and body[anchor + 1].lineno == end.row:
        return Edit(end, end, f"; {text}")
    line = source.line(end.row)
    content = line.rstrip("\r\n")
    end = Position(end.row, len(content) + 1)
    newline = line[len(content) :] or source.newline
    return Edit(end, end, newline * (2 if isinstance(body[anchor], ast.Expr) else 1) + text)
