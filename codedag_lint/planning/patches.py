"""Turns chosen chains into new texts of their files."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from codedag_lint.analysis.arrays.chains import Link
from codedag_lint.analysis.project import Module, Project
from codedag_lint.analysis.source import SourceError, SourceFile
from codedag_lint.catalog.finding import Edit
from codedag_lint.codemod.expressions import CannotRewrite
from codedag_lint.codemod.imports import removal_edits, unused_imports
from codedag_lint.codemod.migration import placement_edits
from codedag_lint.planning.choices import Choice
from codedag_lint.planning.marking import Edits
from codedag_lint.planning.sites import Site
from codedag_lint.planning.sources import Workspace

_IMPORT = re.compile(r"[;\s]*(from|import) ")


class Rewrite(NamedTuple):
    old: SourceFile
    new: SourceFile


def _file(link: Link) -> Path:
    return link.operation.scope.module.path


def patch_root(sites: list[Site]) -> Path:
    """The working directory, unless none of the code is under it."""
    files = {_file(link) for site in sites for link in site.links}
    if not files or any(path.is_relative_to(Path.cwd()) for path in files):
        return Path.cwd()
    drive = min(files).drive  # Two drives of Windows have no folder in common.
    return Path(os.path.commonpath([path.parent for path in files if path.drive == drive]))


def rule_out(sites: list[Site], root: Path, workspace: Workspace) -> None:
    """Marks the sites that a patch from `root` cannot rewrite, so that no chain counts on them."""
    for site in sites:
        for link in () if site.stays or site.no_patch else site.links:
            path = _file(link)
            if not path.is_relative_to(root):
                site.no_patch = "its file is outside the working directory, where a patch cannot go"
            elif not str(path.relative_to(root)).isprintable():
                site.no_patch = "a patch cannot spell its file's name"
            else:
                try:
                    placement_edits({link: "cpu"}, workspace.wishes(path).vendored_ops)
                except CannotRewrite as error:
                    site.no_patch = str(error)


def rewrites(choice: Choice, marks: Edits, workspace: Workspace) -> list[Rewrite]:
    """The moves in a file that cannot be rewritten are taken out of `choice`."""
    by_module: dict[Module, dict[Link, str]] = {module: {} for module in marks}
    for site, move in choice.sites.items():
        for link in site.links:
            by_module.setdefault(link.operation.scope.module, {})[link] = move.device
    found = []
    for module, devices in by_module.items():
        try:
            new = _rewritten(
                module, devices, marks.get(module, ()), workspace.wishes(module.path).vendored_ops
            )
        except (CannotRewrite, SourceError, UnicodeError) as error:
            lost = [m for m in choice.moves if any(e in devices for e in m.sites[0].links)]
            choice.moves = [move for move in choice.moves if move not in lost]
            for move in lost:
                choice.refuse(move.sites, f"its file cannot be rewritten ({error})")
        else:
            found.append(Rewrite(module.source, new))
    return found


def _with_one_import(edits: Iterable[Edit]) -> list[Edit]:
    """Chains and tails each ask for `ops`. The earlier line serves both."""
    ordered = sorted(set(edits))
    imports = [each for each in ordered if _IMPORT.match(each.content)]
    return [each for each in ordered if each not in imports[1:]]


def _rewritten(
    module: Module, devices: Mapping[Link, str], marks: Iterable[Edit], vendored: Path | None
) -> SourceFile:
    source = module.source
    if source.to_bytes() != source.path.read_bytes():
        raise CannotRewrite(f"saving it as {source.codec.name} would alter other bytes")
    project = Project(module.project.search_paths)
    project.expect_ops(vendored)
    moves = placement_edits(devices, vendored) if devices else ()
    edited = project.add(source.edited(_with_one_import([*moves, *marks])))
    unused = unused_imports(edited) - unused_imports(module)
    new = edited.source.edited(removal_edits(edited, unused)) if unused else edited.source
    new.to_bytes()
    return new
