"""Plants a rank guard around calls that lead to a collective, and counts how many are found.

    python benchmarks/planted_guards.py [--each N] REPOSITORY ...

Each guard goes, in memory and one at a time, around a statement from which `--classify` sees a way
to a collective through one or two of the project's own functions.
"""

import argparse
import ast
import contextlib
import io
import json
import random
from pathlib import Path

from codedag_lint.analysis.project import Project
from codedag_lint.analysis.reading import read_source
from codedag_lint.catalog.distributed import lookup
from codedag_lint.catalog.finding import Edit, Position
from codedag_lint.catalog.rules import rule
from codedag_lint.checks import Options, check_module
from codedag_lint.cli.main import main as codedag_lint

CODES = frozenset(rule(name).code for name in ("rank-guarded-collective", "rank-early-exit"))
GUARD = "import torch.distributed\n{0}if torch.distributed.get_rank() == 0:\n"


def wrapped_calls(repository: Path) -> list[tuple[Path, int]]:
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    with contextlib.redirect_stdout(output):
        codedag_lint(["--classify", str(repository), "--output-format", "json"])
    output.seek(0)
    return sorted({
        (Path(use["filename"]).absolute(), use["location"]["row"])
        for use in json.load(output)
        if len(use["wrappers"]) in (1, 2)
        and (api := lookup(use["api"]))
        and api.participation == "collective"
    })  # fmt: skip


def is_found(path: Path, row: int) -> bool | None:
    """None if the call is not in a simple statement that starts its line."""
    source = read_source(path)
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Expr | ast.Assign | ast.Return) and node.lineno == row:
            break
    else:
        return None
    indent = source.line(row)[: node.col_offset]
    if indent.strip():
        return None
    at = Position(row, len(indent) + 1)
    planted = source.edited([Edit(at, at, f"{GUARD.format(indent)}{indent}    ")])
    findings = check_module(Project().add(planted), Options(CODES), lambda *_: False)
    return any(row <= each.place.start.row <= node.end_lineno + 2 for each in findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=20, help="the most guards in one repository")
    args = parser.parse_args()
    for repository in args.repositories:
        calls = wrapped_calls(repository)
        random.Random(0).shuffle(calls)
        found = planted = 0
        for path, row in calls:
            outcome = is_found(path, row) if planted < args.each else None
            planted, found = planted + (outcome is not None), found + bool(outcome)
            if outcome is False:
                print(f"  missed {path}:{row}")
        print(f"{repository.name}: {found} of {planted}")


if __name__ == "__main__":
    main()
