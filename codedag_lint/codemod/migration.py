"""The edits that move operations to `ops`, and that take a `keep` back."""

import ast
from collections.abc import Container, Mapping
from pathlib import Path

from codedag_lint.analysis.arrays.chains import Chain, Link, chains
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.finding import Edit
from codedag_lint.codemod.expressions import Recipe
from codedag_lint.codemod.ops_import import Access, access
from codedag_lint.codemod.splicing import edits
from codedag_lint.codemod.unnesting import lifts

#: With the creators, these take `device="cpu"` to be NumPy's own keyword, but not `"cpu:0"`.
_HAVE_OWN_DEVICE = (
    "numpy.asarray", "numpy.asanyarray",
    "numpy.empty_like", "numpy.full_like", "numpy.ones_like", "numpy.zeros_like",
)  # fmt: skip


def migration_edits(chain: Chain, links: list[Link], vendored: Path | None) -> tuple[Edit, ...]:
    """Rewrites some of a chain's links, and keeps what can then be kept. Raises CannotRewrite."""
    moving = {link.operation.node for link in links}
    recipes: dict[Operation, Recipe] = {}
    imports: set[Edit] = set()
    for link in links:
        operation = link.operation
        ops = _access(operation, vendored, _first_use(operation.scope.module.scope))
        imports.update(ops.edits)
        recipes[operation] = _recipe(link, ops.name, moving)
    for link in chain.links:
        if _gains_keep(link, moving):
            recipes[link.operation] = Recipe(flags=("keep",))
    return (*imports, *edits(links[0].operation.scope.module.source, recipes, lifts(recipes)))


def placement_edits(devices: Mapping[Link, str], vendored: Path | None) -> tuple[Edit, ...]:
    """Rewrites links of one file, each with its `device=`. Raises CannotRewrite.

    They need not be of any chain, since a trace finds arrays that the analysis cannot.
    """
    moving = {link.operation.node for link in devices}
    module = next(iter(devices)).operation.scope.module
    recipes: dict[Operation, Recipe] = {}
    imports: set[Edit] = set()
    for link, device in devices.items():
        operation = link.operation
        ops = _access(operation, vendored, min(node.lineno for node in moving))
        imports.update(ops.edits)
        if device == "cpu" and (operation.creates or operation.name in _HAVE_OWN_DEVICE):
            device = "cpu:0"
        recipes[operation] = _recipe(link, ops.name, moving, f'device="{device}"')
    return (*imports, *edits(module.source, recipes, {}))


def _access(operation: Operation, vendored: Path | None, first_use: int) -> Access:
    scope = operation.scope
    return access(scope.module, [scope], operation.node.lineno, vendored, first_use)


@per_scope
def _first_use(module_scope: Scope) -> int:
    return min(link.operation.node.lineno for each in chains(module_scope) for link in each.links)


def _recipe(link: Link, ops: str, moving: Container[ast.AST], *more: str) -> Recipe:
    operation = link.operation
    flags = filter(None, ["keep" if link.can_keep(moving) else "", link.verdict.flag, *more])
    return Recipe(f"{ops}.{operation.spec.kernel}", operation.receiver is not None, tuple(flags))


def _gains_keep(link: Link, moving: Container[ast.AST]) -> bool:
    operation = link.operation
    if not operation.migrated or operation.through_partial or "keep" in operation.arguments:
        return False
    hidden = any(keyword.arg is None for keyword in getattr(operation.node, "keywords", ()))
    return not hidden and link.can_keep(moving) and not link.can_keep(())


def unkeep_edits(operation: Operation) -> tuple[Edit, ...]:
    """Raises CannotRewrite."""
    return tuple(edits(operation.scope.module.source, {operation: Recipe(without="keep")}, {}))
