"""The edits that move operations to `ops`, and that take a `keep` back."""

import ast
from collections.abc import Container
from pathlib import Path

from codedag_lint.analysis.arrays.chains import Chain, Link
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.catalog.finding import Edit
from codedag_lint.codemod.expressions import Recipe
from codedag_lint.codemod.ops_import import access
from codedag_lint.codemod.splicing import edits


def migration_edits(chain: Chain, links: list[Link], vendored: Path | None) -> tuple[Edit, ...]:
    """Rewrites some of a chain's links, and keeps what can then be kept. Raises CannotRewrite."""
    moving = {link.operation.node for link in links}
    recipes: dict[Operation, Recipe] = {}
    imports: set[Edit] = set()
    for link in links:
        operation = link.operation
        ops = access(operation.scope, operation.node.lineno, vendored)
        imports.update(ops.edits)
        flags = filter(None, ["keep" if link.can_keep(moving) else "", link.verdict.flag])
        function = f"{ops.name}.{operation.spec.kernel}"
        recipes[operation] = Recipe(function, operation.receiver is not None, tuple(flags))
    for link in chain.links:
        if _gains_keep(link, moving):
            recipes[link.operation] = Recipe(flags=("keep",))
    return (*imports, *edits(links[0].operation.scope.module.source, recipes))


def _gains_keep(link: Link, moving: Container[ast.AST]) -> bool:
    operation = link.operation
    if not operation.migrated or operation.through_partial or "keep" in operation.arguments:
        return False
    hidden = any(keyword.arg is None for keyword in getattr(operation.node, "keywords", ()))
    return not hidden and link.can_keep(moving) and not link.can_keep(())


def unkeep_edits(operation: Operation) -> tuple[Edit, ...]:
    """Raises CannotRewrite."""
    return tuple(edits(operation.scope.module.source, {operation: Recipe(without="keep")}))
