"""The files that one script can run, of all those in its project."""

from collections.abc import Iterable
from pathlib import Path

from codedag_lint.analysis.exports import imported_paths
from codedag_lint.analysis.project import Module


def program_files(modules: Iterable[Module]) -> frozenset[Path]:
    """These modules, all that they import, and the `__init__.py` of each package on the way."""
    reached = {module.path: module for module in modules}
    pending = list(reached.values())
    for module in pending:
        folders = module.path.parents[: len(module.layout.package)]
        paths = imported_paths(module.scope) | {folder / "__init__.py" for folder in folders}
        for path in sorted(paths - reached.keys()):
            if opened := module.open(path):
                reached[path] = opened
                pending.append(opened)
    return frozenset(reached)
