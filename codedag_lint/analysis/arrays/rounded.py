"""Tells a running program which of its calls may use only a bit-exact kernel."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.precision import amplifier, changes_an_array
from codedag_lint.analysis.project import Project


def _rounded(path: Path, strict: bool) -> Iterator[tuple[str, int]]:
    for scope in Project().load(path).scopes:
        for call in scope.nodes(ast.Call):
            operation = operation_at(call, scope)
            if operation is None or not operation.spec.variants:
                continue
            if amplifier(operation, thorough=False) if strict else changes_an_array(operation):
                rows = range(call.lineno, (call.end_lineno or call.lineno) + 1)
                yield from ((operation.spec.source, row) for row in rows)


@cache
def _rounded_in(filename: str, strict: bool) -> frozenset[tuple[str, int]] | None:
    try:
        return frozenset(_rounded(Path(filename), strict))
    except Exception:  # The analysis must not stop the program that it looks at.
        return None


def is_rounded(source: str, filename: str, row: int, *, strict: bool) -> bool:
    """If `strict`, also where the result goes out of sight, or its file cannot be analysed."""
    found = _rounded_in(filename, strict)
    return strict if found is None else (source, row) in found
