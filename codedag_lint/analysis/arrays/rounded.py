"""Tells a running program which of its calls may use only a bit-exact kernel."""

import ast
from contextlib import suppress
from functools import cache
from pathlib import Path

from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.precision import amplifier
from codedag_lint.analysis.project import Project


@cache
def rounded_calls(filename: str) -> frozenset[tuple[str, int]]:
    """The function and each row of the calls whose result is visibly rounded or compared."""
    found: set[tuple[str, int]] = set()
    # A file that cannot be analysed must not stop the program that it belongs to.
    with suppress(Exception):
        for scope in Project().load(Path(filename)).scopes:
            for call in scope.nodes(ast.Call):
                operation = operation_at(call, scope)
                step = amplifier(operation) if operation and operation.spec.variants else None
                if operation and step and step.seen:
                    rows = range(call.lineno, (call.end_lineno or call.lineno) + 1)
                    found.update((operation.spec.source, row) for row in rows)
    return frozenset(found)
