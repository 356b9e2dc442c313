"""The edits that mark a tail, and those that take marks back."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from codedag_lint.analysis import trees
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.source import SourceFile
from codedag_lint.analysis.spots import Keys
from codedag_lint.analysis.tails import marks
from codedag_lint.analysis.tails.missing import Missing
from codedag_lint.analysis.tails.stale import Marked
from codedag_lint.catalog.finding import Edit, Position
from codedag_lint.codemod.alignment import new_indents
from codedag_lint.codemod.ops_import import access

_NEEDS_PARENTHESES = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Tuple)
_COMMENT = re.compile(r"#.*")


def tail_edits(missing: Missing, vendored: Path | None) -> tuple[Edit, ...]:
    """Adds the marks that one file lacks. Raises CannotRewrite."""
    module = missing.module
    first = min(node.lineno for node, _ in missing.places)
    name, imports = access(module, [scope for _, scope in missing.places], first, vendored, first)
    text = _Insertions(module.source)
    for image, _, mark, target in missing.deferrals:
        inner = ("(", ")") if isinstance(image, _NEEDS_PARENTHESES) else ("", "")
        rest = f", {target}" if target else ""
        text.around(image, f"{name}.tail.{mark}({inner[0]}", f"{inner[1]}{rest})")
    for (call, scope), parts in missing.steps.items():
        if step := marks.mark(call.func, "step", scope):
            # Without keys, `step` means the whole result.
            text.last_in(step, _written(parts if step.args[1:] else parts | marks.WHOLE))
        else:
            keys = "" if parts == marks.WHOLE else f", {_written(parts)}"
            text.around(call.func, f"{name}.tail.step(", f"{keys})")
    for function, parameters in missing.declarations.items():
        if declaration := marks.declaration(function):
            text.last_in(declaration, _written(parameters))
        else:
            text.decorate(function, f"{name}.tail.accepts({_written(parameters)})")
    for (call, _), staying in missing.loaders.items():
        text.rename(call, f"{name}.tail.DataLoader")
        if staying:
            text.last_in(call, f"to_device=[{_written(staying)}]")
    return (*imports, *text.edits())


def _written(paths: Iterable[Keys]) -> str:
    def key(value: object) -> str:
        is_simple = isinstance(value, str) and value.isascii() and value.isidentifier()
        return "..." if value is ... else f'"{value}"' if is_simple else ascii(value)

    spelt = (key(keys[0]) if len(keys) == 1 else f"({', '.join(map(key, keys))})" for keys in paths)
    return ", ".join(sorted(spelt))


class _Insertions:
    """Text to go around nodes, which may be nested and may begin or end together."""

    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self._pieces: list[tuple[int, int, int, int, str]] = []

    def _span(self, node: ast.expr | ast.keyword) -> tuple[int, int]:
        _, start, end = self._source.place(node)
        return self._source.offset(start), self._source.offset(end)

    def around(self, node: ast.expr, before: str, after: str) -> None:
        start, end = self._span(node)
        is_glued = self._source.text[start - 1 : start].isalnum()
        self._pieces += [
            (start, 1, -end, start, " " * is_glued + before),
            (end, 0, -start, end, after),
        ]

    def rename(self, call: ast.Call, function: str) -> None:
        changes = [(*self._span(call.func), function), *new_indents(self._source, call, function)]
        self._pieces += [(start, 2, 0, end, text) for start, end, text in changes]

    def last_in(self, call: ast.Call, argument: str) -> None:
        """After the last argument and any parentheses around it, before a trailing comma."""
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        end = max(self._span(each)[1] for each in given)
        rest = self._source.text[end : self._span(call)[1] - 1]
        end += _COMMENT.sub(lambda comment: " " * len(comment[0]), rest).rfind(")") + 1
        self._pieces.append((end, 1, 0, end, f", {argument}"))

    def decorate(self, function: Scope, decorator: str) -> None:
        node, source = function.node, self._source
        if isinstance(node, ast.Lambda):
            return self.around(node, f"{decorator}(", ")")
        assert isinstance(node, ast.FunctionDef)
        start = source.place(node).start
        at, indent = source.offset(start), source.line(start.row)[: start.column - 1]
        self._pieces.append((at, 1, 0, at, f"@{decorator}{source.newline}{indent}"))
        return None

    def edits(self) -> Iterator[Edit]:
        merged: dict[int, tuple[int, str]] = {}
        for start, _, _, end, text in sorted(self._pieces):
            merged[start] = end, merged.get(start, (0, ""))[1] + text
        for start, (end, text) in merged.items():
            yield Edit(self._source.position_at(start), self._source.position_at(end), text)


def unmark_edits(marked: Marked) -> tuple[Edit, ...]:
    """Takes every mark out of a function."""
    scope, source = marked.scope, marked.scope.module.source
    edits = [edit for call in marked.calls for edit in _unwrapped(call, call.args[0], source)]
    if marked.declaration and isinstance(scope.node, ast.Lambda) and scope.parent:
        around = scope.parent.parents[scope.node]
        assert isinstance(around, ast.Call)
        edits += _unwrapped(around, scope.node, source)
    elif marked.declaration:
        first, last = marked.declaration.lineno, trees.end(marked.declaration)[0]
        edits.append(Edit(Position(first, 1), Position(last + 1, 1), ""))
    return tuple(edits)


def _unwrapped(call: ast.Call, inner: ast.expr, source: SourceFile) -> list[Edit]:
    outer, kept = source.place(call), source.place(inner)
    is_atom = isinstance(inner, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
    opening, closing = ("", "") if is_atom and kept.start.row == kept.end.row else "()"
    return [Edit(outer.start, kept.start, opening), Edit(kept.end, outer.end, closing)]


def unsend_edits(loader: ast.Call, keyword: ast.keyword, source: SourceFile) -> tuple[Edit, ...]:
    """Takes `to_device` out of a call, with the comma before it or else the one after."""
    _, start, end = source.place(keyword)
    before = source.text[source.offset(source.place(loader).start) : source.offset(start)]
    comma = re.search(r",[ \t]*$", before)
    after = re.match(r"\s*,", source.text[source.offset(end) :][:200])
    if comma:
        start = source.position_at(source.offset(start) - len(comma[0]))
    elif after:
        end = source.position_at(source.offset(end) + len(after[0]))
    return (Edit(start, end, ""),)
