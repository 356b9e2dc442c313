"""A plan with some calls pinned to their originals, beside the plan that it repairs."""

import json
import os
import tokenize
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from codedag_lint.catalog import plan as plans
from codedag_lint.catalog.errors import PlanError
from codedag_lint.catalog.plan import Plan, split_key
from codedag_lint.migration.api import site_folders
from codedag_lint.verify.events import Kind, Site
from codedag_lint.verify.report import shown


def _key_of(plan: Plan, site: Site) -> str | None:
    """None if the program's own migrator redirected the call, and not this plan."""
    keys = {split_key(key): key for key in plan.context_device_map}
    names = site.name, f"{site.name}.__call__", f"{site.name.rpartition('.')[0]}.*"
    return next(filter(None, (keys.get((site.callers, name)) for name in names)), None)


def _pinned(plan: Plan, key: str, site: Site, folders: list[Path], home: Path) -> Plan:
    def is_there(old: plans.Site) -> bool:
        with suppress(PlanError):
            return plans.located(old, [*folders, home]).filename == site.filename
        return False

    for old in plan.sites:
        if (old.key, old.row) == (key, site.row) and is_there(old):
            new = replace(old, device="off", approximate=False)
            return replace(plan, sites=tuple(new if each is old else each for each in plan.sites))
    try:
        with tokenize.open(site.filename) as file:
            lines = file.readlines()[site.row - 1 : site.row]
    except (OSError, SyntaxError, ValueError):  # Code that `exec` ran has no file to name.
        return replace(plan, context_device_map=plan.context_device_map | {key: "off"})
    # A relative name must lead to the file from wherever the plan is used.
    is_portable = Path.cwd() in folders[1:]
    filename = shown(site.filename) if is_portable else site.filename
    new = plans.Site(key, filename, site.row, plans.source_hash(lines), device="off")
    return replace(plan, sites=(new, *plan.sites))


def repaired(
    plan: Plan, path: Path, script: Path, sites: Iterable[Site]
) -> tuple[Plan, list[Site]]:
    """The plan, and the sites that it cannot pin."""
    folders, others, has_transforms = site_folders(path), [], bool(plan.transforms)
    for site in sites:
        if key := _key_of(plan, site) if site.kind == Kind.PLANNED else None:
            plan = _pinned(plan, key, site, folders, script.parent)
        elif site.kind == Kind.TAIL and has_transforms:
            plan = replace(plan, transforms=())
        else:
            others.append(site)
    return plan, others


def write_beside(plan: Plan, original: Path, folder: Path) -> Path:
    """As NAME.repaired.json, or with a number if another file has that name. Raises OSError."""
    data = json.dumps(plan.as_dict(), indent=2).encode() + b"\n"
    stem = original.name.removesuffix(".json")
    folder.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        path = folder / f"{stem}.repaired{f'-{number}' if number > 1 else ''}.json"
        if not os.path.lexists(path):
            break
        if path.is_file() and path.read_bytes() == data:
            return path
    with open(path, "xb", buffering=0) as file:
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            path.unlink()
            raise
    return path
