"""Tells a running program which of its calls may use only a bit-exact kernel."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.precision import amplifier
from codedag_lint.analysis.project import Project


def _rounded(path: Path) -> Iterator[tuple[str, int]]:
    for scope in Project().load(path).scopes:
        for call in scope.nodes(ast.Call):
            operation = operation_at(call, scope)
            if operation and operation.spec.variants:
                step = amplifier(operation, thorough=False)
                rows = range(call.lineno, (call.end_lineno or call.lineno) + 1)
                yield from ((operation.spec.source, row) for row in rows if step)


@cache
def _rounded_in(filename: str) -> frozenset[tuple[str, int]] | None:
    try:
        return frozenset(_rounded(Path(filename)))
    except Exception:  # The analysis must not stop the program that it looks at.
        return None


def is_rounded(source: str, filename: str, row: int) -> bool:
    """Whether the call's result may be rounded or compared, as far as its file shows."""
    found = _rounded_in(filename)
    return found is None or (source, row) in found
