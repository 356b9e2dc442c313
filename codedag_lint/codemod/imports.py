"""Tidies a module's imports around its fixes."""

import ast
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import libcst as cst

from codedag_lint.analysis.exports import is_exported
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Binding, How, Scope
from codedag_lint.catalog.finding import Edit, Position
from codedag_lint.codemod.ops_import import statement

_Import = ast.Import | ast.ImportFrom


def _key(binding: Binding) -> str:
    return f"{binding.scope.qualified_name}:{binding.name}"


def _unused(module: Module) -> Iterator[Binding]:
    used = {
        (scope.owner(node.id), node.id) for scope in module.scopes for node in scope.nodes(ast.Name)
    }
    for scope in module.scopes:
        for name, bindings in scope.bindings.items():
            if (scope.owner(name), name) not in used and not scope.is_class:
                yield from (binding for binding in bindings if binding.how is How.IMPORT)


def unused_imports(module: Module) -> frozenset[str]:
    """Keys that stay the same while the module is edited."""
    return frozenset(map(_key, _unused(module)))


def removal_edits(module: Module, keys: Collection[str]) -> list[Edit]:
    doomed: dict[tuple[_Import, Scope], list[ast.AST]] = {}
    for binding in _unused(module):
        if _key(binding) in keys and isinstance(binding.value, _Import) and _can_go(binding):
            doomed.setdefault((binding.value, binding.scope), []).append(binding.node)
    edits = (_removal(node, aliases, module) for (node, _), aliases in doomed.items())
    return [edit for edit in edits if edit]


def _can_go(binding: Binding) -> bool:
    """An import under `try` or `if` is a probe, and one in a string may be a type or a doctest."""
    scope, module = binding.scope, binding.scope.module
    assert isinstance(binding.value, _Import)
    if binding.name == "*" or scope.parents[binding.value] is not scope.node:
        return False
    if isinstance(binding.node, ast.alias) and "." in binding.node.name and not binding.node.asname:
        return False  # It loads a submodule, which other code may count on.
    rows = range(binding.value.lineno, (binding.value.end_lineno or 0) + 1)
    if any("noqa" in module.source.line(row).lower() for row in rows):
        return False
    in_code = re.compile(rf"(^|>>> .*|\[|\| ){re.escape(binding.name)}\b[.(]", re.MULTILINE)
    strings = (node.value for each in module.scopes for node in each.nodes(ast.Constant))
    if any(isinstance(text, str) and in_code.search(text) for text in strings):
        return False
    if module.source.masked and scope.parent is None:
        hidden = (module.source.between(*stretch) for stretch in module.source.masked)
        if any(binding.name in text for text in hidden):
            return False
    return scope.parent is not None or not is_exported(binding.name, module)


def _removal(node: _Import, aliases: list[ast.AST], module: Module) -> Edit | None:
    source = module.source
    _, start, end = source.place(node)
    text = source.segment(node)
    if "#" in text:
        return None
    if len(aliases) < len(node.names):
        parsed = cst.parse_module(text)
        old = cst.ensure_type(parsed.body[0], cst.SimpleStatementLine).body[0]
        assert isinstance(old, cst.Import | cst.ImportFrom)
        assert not isinstance(old.names, cst.ImportStar)
        kept = [new for new, was in zip(old.names, node.names, strict=True) if was not in aliases]
        kept[-1] = kept[-1].with_changes(comma=old.names[-1].comma)
        return Edit(start, end, parsed.code_for_node(old.with_changes(names=kept)))
    before = source.line(start.row)[: start.column - 1]
    after = source.line(end.row)[end.column - 1 :]
    if before.strip() or after.lstrip().startswith((";", "\\")):
        return None
    if after.strip():  # A comment stays, on a line of its own.
        return Edit(start, Position(end.row, end.column + len(after) - len(after.lstrip())), "")
    if source.cell(end.row) and source.cell(end.row + 1) != _next_in_cell(source.cell(end.row)):
        return Edit(start, end, "")
    return Edit(Position(start.row, 1), Position(end.row + 1, 1), "")


def _next_in_cell(at: tuple[int, int] | None) -> tuple[int, int] | None:
    return at and (at[0], at[1] + 1)


def retarget_edits(module: Module, vendored_ops: Path) -> list[Edit]:
    """Makes code that imports `codedag_lint.ops` import the user's copy. Raises CannotRewrite."""
    module.project.expect_ops(vendored_ops)
    edits = []
    for scope in module.scopes:
        for node in scope.nodes(ast.ImportFrom):
            match node:
                case ast.ImportFrom("codedag_lint", [ast.alias("ops", name)], 0):
                    text = statement(module, name or "ops", vendored_ops)
                    if "#" not in module.source.segment(node):
                        edits.append(Edit(*module.source.place(node)[1:], text))
    return edits
