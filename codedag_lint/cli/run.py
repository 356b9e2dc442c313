"""`--run`: an unedited script under a plan."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

from codedag_lint.catalog.errors import PlanError
from codedag_lint.catalog.plan import read_plan
from codedag_lint.cli._rounded import is_rounded
from codedag_lint.cli.files import resolver_for
from codedag_lint.cli.running import DEFAULT_DEVICE, script_of, wants_json
from codedag_lint.devices.extras import how_to_install
from codedag_lint.linter.config import absolute
from codedag_lint.linter.errors import UsageError
from codedag_lint.migration.api import site_folders
from codedag_lint.migration.launching import launch
from codedag_lint.migration.registry import DefaultStrategyRegistry
from codedag_lint.migration.resolving import Resolved, Resolver
from codedag_lint.migration.tally import BATCHES
from codedag_lint.ops import _reasons
from codedag_lint.reporting.terminal import aligned, printable
from codedag_lint.tracing.scripts import Script

_MAX_NAMED = 8
_MISSING = {
    _reasons.NO_TORCH: "torch",
    _reasons.NO_KORNIA: "kornia",
    _reasons.NO_TORCHAUDIO: "torchaudio",
}


def resolved_plan(args: argparse.Namespace, script: Script) -> Resolved:
    """The placements of `--plan`. Raises UsageError."""
    path = absolute("__main__.py" if script.is_module else script.name)
    registry = DefaultStrategyRegistry()
    registry.register_batch(resolver_for(args).for_file(path).own_specs)
    try:
        plan = read_plan(args.plan)
        folders = [*site_folders(args.plan), path.parent]
        return Resolver(registry, DEFAULT_DEVICE, folders, early=True).resolve(plan)
    except PlanError as error:
        raise UsageError(str(error)) from None


def _devices(resolved: Resolved) -> dict[str, list[str]]:
    """Where each function was meant to run."""
    override = os.environ.get("CODEDAG_DEVICE")
    return {
        placement.source: sorted(
            {override or device for context in placement.contexts for device in context.devices}
        )
        for placement in resolved.placements
    }


def _report(resolved: Resolved, counts: dict[str, Any]) -> Iterator[str]:
    calls = {source: row for source, row in counts.items() if source != BATCHES}
    if resolved.placements or calls or not resolved.transforms:
        yield from _calls(resolved, calls)
    if row := counts.get(BATCHES):
        ways = {"finished on the device": row["device"], **row["reasons"]}
        how = ", ".join(f"{way} ({batches})" for way, batches in ways.items() if batches)
        yield f"codedag-lint: batches with a deferred tail: {how}."
        if ways.get(_reasons.NOT_DEFERRED):
            yield "Nothing is deferred for images that are not uint8, or are too small to gain."
    elif resolved.transforms:
        yield "codedag-lint: no tail was left to a batch."
    for source, reason in resolved.skipped.items():
        yield f"Skipped {source}: {reason}."


def _calls(resolved: Resolved, counts: dict[str, Any]) -> Iterator[str]:
    devices = _devices(resolved)
    rows = [("Function", "Device", "Ran there", "Original", "Why the original ran")]
    for source, row in sorted(counts.items()):
        reasons = sorted(row["reasons"].items(), key=lambda pair: -pair[1])
        why = ", ".join(f"{reason} ({calls})" for reason, calls in reasons)
        where = ", ".join(devices.get(source, ["as in the code"]))
        rows.append((source, where, str(row["device"]), str(row["original"]), why))
    moved, stayed = (sum(row[key] for row in counts.values()) for key in ("device", "original"))
    yield f"codedag-lint: {moved} of {moved + stayed} planned calls ran on their device."
    if counts:
        yield from aligned(rows, right=(2, 3))
    for reason, library in _MISSING.items():
        if any(reason in row["reasons"] for row in counts.values()):
            yield f"Those kernels need `{library}`.{how_to_install(library)}"
    if idle := sorted(devices.keys() - counts.keys()):
        more = f" and {len(idle) - _MAX_NAMED} more" if len(idle) > _MAX_NAMED else ""
        yield f"No call from your code matched: {', '.join(idle[:_MAX_NAMED])}{more}."


def run(args: argparse.Namespace) -> int:
    as_json, script = wants_json(args), script_of(args, "run")
    resolved = resolved_plan(args, script)
    for message in resolved.warnings():
        print("warning:", printable(message), file=sys.stderr, flush=True)
    code, counts = launch(script, resolved, is_rounded, 2 if as_json else None)
    if as_json:
        report = {"exit_code": code, "calls": counts, "devices": _devices(resolved)}
        print(json.dumps(report | {"skipped": resolved.skipped}, indent=2, sort_keys=True))
    elif not args.quiet:
        print(*map(printable, _report(resolved, counts)), sep="\n", file=sys.stderr)
    return code
