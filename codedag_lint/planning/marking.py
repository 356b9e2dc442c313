"""Turns chosen cuts into edits: a plan's transforms, and their part of the patch."""

from collections.abc import Iterable
from pathlib import Path

from codedag_lint.analysis.project import Module
from codedag_lint.analysis.source import LINE_END, SourceError
from codedag_lint.analysis.tails.missing import Missing
from codedag_lint.catalog.finding import Edit
from codedag_lint.catalog.transforms import Splice, Transform, text_hash
from codedag_lint.codemod.expressions import CannotRewrite
from codedag_lint.codemod.tails import tail_edits
from codedag_lint.planning.cuts import BATCHED, PARTLY_BATCHED, Cut
from codedag_lint.planning.sites import Site
from codedag_lint.planning.sources import Workspace
from codedag_lint.planning.tails import RULE, path_of
from codedag_lint.reporting.report import shown_path

Edits = dict[Module, tuple[Edit, ...]]


def _merged(cuts: Iterable[Cut]) -> list[Missing]:
    """Tails may share a file, a helper or a loader."""
    by_module: dict[Module, Missing] = {}
    for missing in (each for cut in cuts for each in cut.marks):
        whole = by_module.setdefault(missing.module, Missing(missing.module))
        whole.deferrals += [each for each in missing.deferrals if each not in whole.deferrals]
        for name in ("steps", "declarations", "loaders"):
            table = getattr(whole, name)
            for place, keys in getattr(missing, name).items():
                table[place] = table.get(place, keys) | keys
    return list(by_module.values())


def _edits(cuts: Iterable[Cut], workspace: Workspace, *, adds_copy: bool) -> Edits:
    """A plan can use a copy of `ops` only if that is there. Raises CannotRewrite, SourceError."""
    found = {}
    for missing in _merged(cuts):
        copy = workspace.wishes(missing.module.path).vendored_ops
        edits = tail_edits(missing, copy if copy and (adds_copy or copy.is_dir()) else None)
        missing.module.source.edited(edits)
        found[missing.module] = edits
    return found


def _rule_out(cuts: list[Cut], workspace: Workspace) -> None:
    for cut in (each for each in cuts if not each.stays):
        for field, adds_copy in (("no_plan", False), ("no_patch", True)):
            try:
                _edits([cut], workspace, adds_copy=adds_copy)
            except (CannotRewrite, SourceError) as error:
                setattr(cut, field, str(error))
        if cut.no_plan and cut.no_patch:
            cut.stays = cut.no_patch


def _transform(module: Module, edits: Iterable[Edit]) -> Transform:
    splices = (Splice(*e.start, *e.end, LINE_END.sub("\n", e.content)) for e in sorted(edits))
    digest = text_hash(LINE_END.sub("\n", module.source.text))
    return Transform(RULE, shown_path(path_of(module.scope), Path.cwd()), digest, tuple(splices))


def mark(
    cuts: list[Cut], sites: list[Site], workspace: Workspace
) -> tuple[tuple[Transform, ...], Edits]:
    """For the plan and for the patch. The sites that these take up can no longer move singly."""
    _rule_out(cuts, workspace)
    made = [cut for cut in cuts if not cut.stays]
    planned = _edits((cut for cut in made if not cut.no_plan), workspace, adds_copy=False)
    patched = _edits((cut for cut in made if not cut.no_patch), workspace, adds_copy=True)
    fates = {stage.id: PARTLY_BATCHED for cut in made for stage in cut.stages(around=True)}
    fates |= {stage.id: BATCHED for cut in made for stage in cut.stages()}
    for site in sites:
        site.stays = next((fates[each.id] for each in site.stages if each.id in fates), site.stays)
        for link in site.links:
            module = link.operation.scope.module
            _, start, end = module.source.place(link.operation.node)
            if any(start <= edit.end and edit.start <= end for edit in patched.get(module, ())):
                site.no_patch = site.no_patch or "the marks of a tail go around it"
    return tuple(_transform(*pair) for pair in planned.items()), patched
