"""Runs a script under a plan."""

import tempfile
from collections.abc import Sequence
from functools import partial
from typing import Any

from codedag_lint.migration.placement import Placement
from codedag_lint.migration.routing import Services
from codedag_lint.migration.session import Session
from codedag_lint.migration.tally import Tally, read_counts
from codedag_lint.tracing import scripts


def launch(
    script: scripts.Script, placements: Sequence[Placement], rounded: Any, stdout: int | None
) -> tuple[int, dict[str, Any]]:
    """The script's exit code, and the counts of all its processes."""
    with tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True) as folder:
        code = scripts.launch(partial(_run, script, placements, rounded, folder), stdout=stdout)
        return code, read_counts(folder)


def _run(
    script: scripts.Script, placements: Sequence[Placement], rounded: Any, folder: str
) -> None:
    Session(placements, Services(Tally(folder), rounded)).start_lazily()
    with scripts.ending_as_python_does():
        scripts.execute(script)
