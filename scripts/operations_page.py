"""Writes docs/operations.md from the tables in rules/ops."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from codedag_lint.catalog.operations import all_operations
from codedag_lint.catalog.opspec import OpSpec
from codedag_lint.ops import _dispatch
from codedag_lint.reporting.reference import parity_text

INTRODUCTION = """\
# Operations

`python scripts/operations_page.py` generates this page from [`rules/ops`](../rules/ops), and
`codedag-lint --list-ops` prints the same rows.

*Exact* means the original's bits, and *close* within 1e-5 of the result's peak. An *approximate*
kernel runs only on request. *Integer* and *float* name the input. Outside a kernel's limits, the
original runs. See [the `ops` runtime](ops.md).
"""


def library(spec: OpSpec) -> str:
    return spec.source.partition(".")[0]


def cells(spec: OpSpec) -> Iterator[str]:
    yield f"`{spec.source}`"
    yield f"`{spec.target}`" if spec.migratable else "not migratable"
    is_vectorised = _dispatch.find(spec.source) and _dispatch.SPECS[spec.source].vectorised
    yield f"`ops.{spec.kernel}`{', vectorised' if is_vectorised else ''}" if spec.kernel else ""
    yield "<br>".join(map(parity_text, spec.variants))
    yield spec.notes.replace("|", r"\|").replace("\n", " ")


def page() -> str:
    lines = [INTRODUCTION.rstrip()]
    specs = sorted(all_operations().values(), key=lambda spec: spec.source.lower().split("."))
    for name, rows in groupby(specs, library):
        lines += ["", f"## {name}", "", "| Function | Target | Kernel | Parity | Limits |"]
        lines += ["|---|---|---|---|---|", *(f"| {' | '.join(cells(row))} |" for row in rows)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "operations.md").write_text(page(), encoding="utf-8")
