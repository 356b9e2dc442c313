"""The plan format: which calls run on which device. `docs/migration.md` describes it."""

import hashlib
import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from codedag_lint.catalog.errors import (
    PlanError,
    check_keys,
    check_version,
    expect,
    nearest,
    shown,
)
from codedag_lint.catalog.transforms import Transform, parse_transforms, planned_file

VERSION = 1
ARROW = "->"
#: Stands for the migrator's `default_device`.
DEFAULT = "default"

_DEVICE_TYPES = (
    *("cpu", "cuda", "mps", "xpu", "hip", "hpu", "ipu", "lazy", "maia", "mlu", "mtia", "musa"),
    *("npu", "privateuseone", "vulkan", "xla"),
)
_DEVICE = re.compile(rf"auto|off|({'|'.join(_DEVICE_TYPES)})(:(0|[1-9][0-9]{{0,2}}))?")
_CALLER = re.compile(r"(\w+|<\w+>)(\.(\w+|<\w+>))*")
_FUNCTION = re.compile(r"\w+(\.\w+)*\.(\w+|\*)")


@dataclass(frozen=True)
class Site:
    """One call in the source, and what holds there in place of its key's settings."""

    key: str
    filename: str
    row: int
    #: `source_hash` of the call's lines.
    hash: str
    end_row: int = 0
    device: str = ""
    exact: bool = False
    approximate: bool = False

    @property
    def rows(self) -> range:
        return range(self.row, max(self.row, self.end_row) + 1)


@dataclass(frozen=True)
class Plan:
    context_device_map: dict[str, str]
    gpu_count: int = 1
    partition_device_map: dict[str, str] = field(default_factory=dict)
    costs: str | None = None
    sites: tuple[Site, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    transforms: tuple[Transform, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """What `parse_plan` reads back."""
        document = {"version": VERSION, **asdict(self), "sites": list(map(asdict, self.sites))}
        # Without the key, releases that do not know it can read the plan.
        if transforms := document.pop("transforms"):
            document["transforms"] = [{**e, "edits": list(e["edits"])} for e in transforms]
        return document


def split_key(key: str) -> tuple[tuple[str, ...], str]:
    """The callers, outermost first, and the function."""
    *callers, function = (part.strip() for part in key.split(ARROW))
    return tuple(callers), function


def source_hash(lines: Sequence[str]) -> str:
    """Indentation and line ends do not count."""
    return hashlib.sha256("\n".join(map(str.strip, lines)).encode()).hexdigest()[:16]


def device_name(value: object, key: str, *, or_default: bool = False) -> str:
    """The name as plans spell it. A `torch.device` will do too. Raises PlanError."""
    named = isinstance(value, str) or type(value).__name__ == "device"
    name = str(value).strip().lower() if named else ""
    if _DEVICE.fullmatch(name) or (or_default and name == DEFAULT):
        return name
    raise PlanError(
        f"`{key}`: {shown(value)} is not a device. Use `cpu`, `cuda:0` or another torch device, "
        "`auto` or `off`."
    )


def _placements(table: Any) -> dict[str, str]:
    expect(isinstance(table, Mapping), "context_device_map", "an object", table)
    spellings: dict[object, str] = {}
    for key in table:
        callers, function = split_key(key) if isinstance(key, str) else ((), "")
        if not (_FUNCTION.fullmatch(function) and all(map(_CALLER.fullmatch, callers))):
            raise PlanError(
                f"`{key}` in `context_device_map` is neither a function such as `cv2.resize` "
                "nor a call path such as `main->process->cv2.resize`."
            )
        if (first := spellings.setdefault((callers, function), key)) != key:
            raise PlanError(f"`{key}` and `{first}` are the same key.")
    return {key: device_name(device, key, or_default=True) for key, device in table.items()}


def _site(row: Any, where: str, keys: Mapping[str, str]) -> Site:
    expect(isinstance(row, Mapping), where, "an object", row)
    check_keys(row, [each.name for each in fields(Site)], f"{where}.")
    words = {str: "a string", int: "a whole number", bool: "true or false"}
    for each in fields(Site):
        value = row.get(each.name, each.default)
        if value is MISSING:
            raise PlanError(f"`{where}.{each.name}` is missing.")
        expect(type(value) is each.type, f"{where}.{each.name}", words[each.type], value)  # type: ignore[index]
    site = Site(**row)
    expect(site.row >= 1, f"{where}.row", "at least 1", site.row)
    expect(not site.end_row or site.end_row >= site.row, f"{where}.end_row", "past `row`", row)
    if site.key not in keys:
        hint = nearest(site.key, keys)
        raise PlanError(f"`{where}.key`: `{site.key}` is not in `context_device_map`.{hint}")
    if site.exact and site.approximate:
        raise PlanError(f"`{where}` cannot be both `exact` and `approximate`.")
    device = site.device and device_name(site.device, f"{where}.device", or_default=True)
    return replace(site, device=device)


def parse_plan(document: Any) -> Plan:
    """Checks the form of a plan. Raises PlanError."""
    if not isinstance(document, Mapping):
        raise PlanError(f"A plan is an object with `context_device_map`, not {shown(document)}.")
    check_version(document, VERSION)
    if "context_device_map" not in document:
        raise PlanError("`context_device_map` is missing.")
    check_keys(document, ["version", *(each.name for each in fields(Plan))])
    placements = _placements(document["context_device_map"])
    count, costs = document.get("gpu_count", 1), document.get("costs")
    partitions = document.get("partition_device_map", {})
    sites, metadata = document.get("sites", []), document.get("metadata", {})
    expect(type(count) is int and count >= 0, "gpu_count", "a whole number from 0", count)
    expect(costs in (None, "measured", "estimated"), "costs", "`measured` or `estimated`", costs)
    expect(isinstance(partitions, Mapping), "partition_device_map", "an object", partitions)
    expect(isinstance(sites, list | tuple), "sites", "an array", sites)
    expect(isinstance(metadata, Mapping), "metadata", "an object", metadata)
    return Plan(
        placements,
        count,
        {str(k): device_name(v, f"partition_device_map.{k}") for k, v in partitions.items()},
        costs,
        tuple(_site(row, f"sites[{index}]", placements) for index, row in enumerate(sites)),
        dict(metadata),
        parse_transforms(document.get("transforms", [])),
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if table.setdefault(key, value) is not value and table[key] != value:
            raise PlanError(f"`{key}` is given twice, with different values.")
    return table


def read_plan(path: str | Path) -> Plan:
    """Raises PlanError."""
    try:
        return parse_plan(json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats))
    except OSError as error:
        raise PlanError(f"Cannot read the plan {path}: {error.strerror}.") from None
    except PlanError as error:
        raise PlanError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise PlanError(f"{path} is not valid JSON: {error}.") from None


def located(site: Site, folders: Sequence[Path]) -> Site:
    """The site with its file's real path. Raises PlanError if its source has changed."""
    name = f"`{site.key}` at {site.filename}:{site.row}"
    path, text = planned_file(site.filename, folders, name)
    lines = io.StringIO(text).readlines()[site.rows.start - 1 : site.rows.stop - 1]
    if source_hash(lines) != site.hash:
        raise PlanError(f"The source of {name} has changed since the plan was made.")
    return replace(site, filename=path)
