"""A trace shows where a `Compose` is called, and a patch must rewrite where it is made."""

import ast
from collections.abc import Iterable
from pathlib import Path

from codedag_lint.analysis.arrays.chains import Link, chains
from codedag_lint.analysis.arrays.verdicts import Outcome
from codedag_lint.analysis.trees import last_name
from codedag_lint.optimizer.devices import OBJECT_CALL
from codedag_lint.planning.prices import Prices
from codedag_lint.planning.sites import Site, why_not_rewritten
from codedag_lint.planning.sources import Workspace


def _steps(link: Link) -> list[str] | None:
    listed = link.operation.arguments.get("transforms")
    if not isinstance(listed, ast.List | ast.Tuple):
        return None
    calls = [each for each in listed.elts if isinstance(each, ast.Call)]
    return [last_name(each.func) for each in calls] if calls == listed.elts else None


def find_makers(
    sites: list[Site], files: Iterable[Path], prices: Prices, workspace: Workspace
) -> None:
    """Gives each such site its `links`, by the steps that its samples had."""
    wanted = [e for e in sites if e.spec and e.spec.source.endswith(OBJECT_CALL) and not e.stays]
    modules = [module for path in files if wanted and (module := workspace.module(path))]
    made = [
        link
        for module in modules
        for chain in chains(module.scope)
        for link in chain.links
        if link.operation.is_pipeline
        and not link.operation.migrated
        and link.verdict.outcome is Outcome.SAFE
    ]
    for site in wanted:
        seen = [prices.replay(site, stage).steps for stage in site.stages]
        alike = [link for link in made if link.operation.spec is site.spec]
        only = alike if len(alike) == 1 and _steps(alike[0]) is None else []
        site.links = [link for link in alike if _steps(link) in seen] or only
        reasons = [why_not_rewritten(link.operation, workspace) for link in site.links]
        unknown = "nothing shows where this `Compose` is made"
        site.no_patch = next(filter(None, reasons), "") if site.links else unknown
