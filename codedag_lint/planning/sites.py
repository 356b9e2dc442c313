"""The traced places in the source, and what the static analysis allows at each.

A trace ranks, it never proves: nothing here depends on a time or on a traced value's contents.
"""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from codedag_lint.analysis.arrays.chains import Link, chains
from codedag_lint.analysis.arrays.kinds import operation_at
from codedag_lint.analysis.arrays.matching import PILLOW_METHOD, Operation, match
from codedag_lint.analysis.arrays.programs import program_files
from codedag_lint.analysis.arrays.verdicts import (
    Outcome,
    Verdict,
    cannot_expand,
    is_bulk,
    own_spec,
    verdict,
)
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.operations import operations
from codedag_lint.catalog.opspec import OpSpec, Parity
from codedag_lint.optimizer.devices import OBJECT_CALL, UNPATCHABLE
from codedag_lint.planning import pools
from codedag_lint.planning.sources import Workspace, source_files, traced_files
from codedag_lint.tracing.loaders import FETCH
from codedag_lint.tracing.trace import Stage, Trace

ENHANCER = "PIL.ImageEnhance."
TORCHS = "it is torch's already, and runs where its tensors are"
FETCHING = "it is collation, and any library's dataset code"
NOQA = "a `noqa` comment keeps it as it is"

_NODES: tuple[type[ast.expr | ast.stmt], ...] = (ast.Call, ast.BinOp, ast.UnaryOp, ast.AugAssign)
_OPS_KEYWORDS = frozenset({"keep", "device", "exact", "approximate"})
_SHARED = "other code of the project needs its exact floats, so only a plan may move it"

Span = tuple[int, int, int | None, int | None]
#: Finds the files that the traced script can run.
Program = Callable[[], frozenset[Path]]


@dataclass(eq=False)
class Site:
    """One call or operator in the source, over all call paths and processes."""

    name: str
    path: Path
    stages: list[Stage]
    spec: OpSpec | None = None
    #: The function or module that it stands in, if its file could be analysed.
    scope: Scope | None = None
    #: The keyword of `ops` that it needs: `exact`, `approximate` or none.
    flag: str = ""
    #: What a patch would rewrite. For the call of a `Compose`, that is where it is made.
    links: list[Link] = field(default_factory=list)
    #: Why it cannot move, or not under a plan, or not by a patch. Each is a clause.
    stays: str = ""
    no_plan: str = ""
    no_patch: str = ""

    @property
    def row(self) -> int:
        return self.stages[0].row

    @property
    def end_row(self) -> int:
        return self.stages[0].end_row


@cache
def spec_of(name: str) -> OpSpec | None:
    return operations().get(name) or operations().get(name + OBJECT_CALL)


def kernel_names() -> frozenset[str]:
    """The stages whose arguments are worth sampling."""
    sources = [source for source, spec in operations().items() if spec.kernel]
    return frozenset([*sources, *(source.removesuffix(OBJECT_CALL) for source in sources)])


def find_sites(trace: Trace, workspace: Workspace) -> list[Site]:
    """In the order of the source. Raises StaleTrace."""
    sites = []
    program = cache(lambda: program_files(filter(None, map(workspace.module, source_files(trace)))))
    for path, stages in sorted(traced_files(trace).items()):
        groups: dict[tuple[Span, str], list[Stage]] = {}
        for stage in stages:
            if stage.kind in ("call", "operator"):
                span: Span = stage.row, stage.column, stage.end_row, stage.end_column
                groups.setdefault((span, stage.name), []).append(stage)
        module = workspace.module(path) if groups else None
        for (span, name), members in sorted(groups.items(), key=lambda pair: pair[0]):
            site = Site(name, path, members, spec_of(name))
            _judge(site, module, span, workspace, program)
            sites.append(site)
    return sites


@per_scope
def _nodes(module_scope: Scope) -> dict[Span, tuple[ast.AST, Scope]]:
    return {
        (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset): (node, scope)
        for scope in module_scope.module.scopes
        for kind in _NODES
        for node in scope.nodes(kind)
    }


def operation_named(source: str, node: ast.AST, scope: Scope) -> Operation | None:
    """The node as a call of this function, where its text can be one."""
    found = match(node, scope, pillow=source.startswith(PILLOW_METHOD))
    return found if found and found.spec.source == source else None


def _judge(
    site: Site, module: Module | None, span: Span, workspace: Workspace, program: Program
) -> None:
    node, site.scope = _nodes(module.scope).get(span, (None, None)) if module else (None, None)
    spec, scope = site.spec, site.scope
    written = match(node, scope) if node and scope else None
    if (written and written.migrated) or "ops.tail." in site.name:
        site.stays = "it already calls `ops`"
    elif scope and own_spec(site.name, scope):
        site.stays = "the project has its own OpSpec for it, whose results nothing checks"
    elif spec is None or not spec.kernel or _is_on_tensors(site):
        site.stays = _why_no_kernel(site)
    elif _OPS_KEYWORDS & {each.arg for each in getattr(node, "keywords", ())}:
        site.stays = "it has a keyword that `ops` would take for its own"
    if site.stays or spec is None:
        return
    if spec.source.startswith(UNPATCHABLE):
        site.no_plan = "Python cannot patch operators and methods of C types"
    site.flag = _unvouched(spec).flag
    operation = operation_named(spec.source, node, scope) if node and scope else None
    if operation and not operation.is_pipeline:
        _adopt(site, operation, workspace, program)
    elif not spec.source.endswith(OBJECT_CALL):
        site.no_patch = "nothing in the source shows which function it calls"
    if workspace.is_silenced(site.path, _rule(spec, operation), site.row):
        site.stays = NOQA


def _adopt(site: Site, operation: Operation, workspace: Workspace, program: Program) -> None:
    seen = operation_at(operation.node, operation.scope)
    is_vouched = seen is not None and seen.spec is operation.spec and is_bulk(operation)
    found = verdict(operation) if is_vouched else _unvouched(operation.spec)
    if found.amplifier and not (
        found.outcome is Outcome.UNSAFE and workspace.wishes(site.path).unsafe
    ):
        # A plan runs only this script, but a patch edits a file that others share.
        own = verdict(operation, program())
        if own.outcome is Outcome.SAFE and not own.flag:
            found, site.no_patch = own, _SHARED
    if found.outcome is Outcome.STAYS:
        site.stays = found.reason
    elif found.outcome is Outcome.BY_HAND:
        site.no_patch = found.reason
    elif found.outcome is Outcome.UNSAFE:
        site.flag = "approximate"
        if not workspace.wishes(site.path).unsafe:
            site.stays = f"{found.reason}, so it needs --unsafe-fixes"
    else:
        site.flag = found.flag
    site.links = [Link(operation, found, [])]
    site.no_patch = site.no_patch or why_not_rewritten(operation, workspace)
    if site.no_patch == NOQA:
        site.stays = NOQA
    if operation.creates:
        site.no_plan = "a new array is worth making there only if it stays there"


def why_not_rewritten(operation: Operation, workspace: Workspace) -> str:
    """A `noqa` on the first line of a finding holds for its whole chain, as it does for `--fix`."""
    module, rule = operation.scope.module, _rule(operation.spec, operation)
    rows = {operation.node.lineno, *_finding_rows(operation)}
    if any(workspace.is_silenced(module.path, rule, row) for row in rows):
        return NOQA
    if not workspace.is_enabled(module.path, rule):
        return f"the config turns `{rule}` off for this file"
    if module.source.masked:
        return "its file has syntax that this Python cannot read"
    return cannot_expand(operation)


def _finding_rows(operation: Operation) -> Iterator[int]:
    module = operation.scope.module
    for chain in chains(module.scope) if "noqa" in module.source.text.lower() else ():
        if any(link.operation.node is operation.node for link in chain.links):
            for part in chain.parts(lambda _: True):
                if any(link.operation.node is operation.node for link in part.links):
                    yield part.head.operation.node.lineno


def _rule(spec: OpSpec, operation: Operation | None) -> str:
    is_media = operation.is_media if operation else not spec.source.startswith("numpy.")
    return "migratable-call" if is_media else "migratable-array-math"


def _unvouched(spec: OpSpec) -> Verdict:
    """The analysis has not followed its result, so only the same bits will do."""
    is_exact = all(
        {each.integer, each.floating} <= {Parity.EXACT, Parity.NONE} for each in spec.variants
    )
    return Verdict(Outcome.SAFE, parity=Parity.EXACT, flag="" if is_exact else "exact")


def _is_on_tensors(site: Site) -> bool:
    kinds = {value.kind for stage in site.stages for value in stage.inputs}
    return kinds == {"tensor"} and not site.name.startswith("torchvision.")


def _why_no_kernel(site: Site) -> str:
    if site.name == FETCH:
        return FETCHING
    if pools.is_wait(site.stages[0]):
        return pools.UNSEEN
    if site.spec and not site.spec.migratable:
        return site.spec.notes or "it cannot run on a device"
    if site.name.startswith(("torch", "kornia.")) or _is_on_tensors(site):
        return TORCHS
    return "no kernel reproduces it"
