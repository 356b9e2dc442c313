"""Runs a script under a plan."""

import tempfile
from collections.abc import Sequence
from functools import partial
from typing import Any

from codedag_lint.catalog.transforms import Transform
from codedag_lint.migration import transforming
from codedag_lint.migration.placement import Placement
from codedag_lint.migration.resolving import Resolved
from codedag_lint.migration.routing import Services
from codedag_lint.migration.session import Session
from codedag_lint.migration.tally import Tally, read_counts
from codedag_lint.tracing import scripts


def launch(
    script: scripts.Script, resolved: Resolved, rounded: Any, stdout: int | None
) -> tuple[int, dict[str, Any]]:
    """The script's exit code, and the counts of all its processes."""
    with tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True) as folder:
        job = partial(_run, script, resolved.placements, resolved.transforms, rounded, folder)
        code = scripts.launch(job, stdout=stdout)
        return code, read_counts(folder)


def _run(
    script: scripts.Script,
    placements: Sequence[Placement],
    transforms: Sequence[Transform],
    rounded: Any,
    folder: str,
) -> None:
    Session(placements, Services(Tally(folder, bool(transforms)), rounded)).start_lazily()
    transforming.start(transforms)
    with scripts.ending_as_python_does():
        scripts.execute(script, transforming.compiled)
