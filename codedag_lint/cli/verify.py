"""`--verify`: whether a migration kept a script's results, and if not, which call changed them."""

import argparse
import os
from pathlib import Path

from codedag_lint.catalog.plan import read_plan
from codedag_lint.cli._rounded import is_rounded
from codedag_lint.cli.compare import show
from codedag_lint.cli.out_folder import out_folder
from codedag_lint.cli.output import tell
from codedag_lint.cli.run import resolved_plan
from codedag_lint.cli.running import require_runtime, script_of, wants_json
from codedag_lint.linter.config import absolute
from codedag_lint.linter.errors import UsageError
from codedag_lint.migration.resolving import Resolved
from codedag_lint.tracing.scripts import Script
from codedag_lint.verify import repair, tails
from codedag_lint.verify.difference import Tolerance
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.events import Kind, Site
from codedag_lint.verify.job import Devices
from codedag_lint.verify.observing import recorded
from codedag_lint.verify.report import Report, shown
from codedag_lint.verify.stand_ins import accelerators, stand_ins

_DEFAULT_MAX_DISK = 1024
_MIB = 1 << 20


def _devices(resolved: Resolved | None) -> tuple[Devices, list[str]]:
    """With them, those that are asked for and need a stand-in."""
    present = accelerators()
    chosen = os.environ.get("CODEDAG_DEVICE", "").strip().lower()
    if chosen == "off":  # Both runs would be golden ones.
        chosen = ""
    is_named = chosen not in ("", "auto")
    if resolved is None and not is_named:
        chosen = present[0].partition(":")[0] if present else "cpu"
    contexts = [c for each in (resolved.placements if resolved else ()) for c in each.contexts]
    asked = {chosen} if chosen else {device for each in contexts for device in each.devices}
    table = stand_ins(asked, present)
    absent = sorted(name for name in asked if name in table or name.partition(":")[0] in table)
    return Devices("cpu" if chosen in absent else chosen, is_named, table, not resolved), absent


def _first_edit(resolved: Resolved) -> Site | None:
    edits = ((each.filename, edit.row) for each in resolved.transforms for edit in each.edits)
    return next((Site(Kind.TAIL, tails.NAME, *line) for line in edits), None)


def _repair(args: argparse.Namespace, script: Script, sites: list[Site], report: Report) -> None:
    if args.plan is not None and sites:
        path, count = Path(args.plan), len(sites)
        home = absolute("__main__.py" if script.is_module else script.name)
        plan, sites = repair.repaired(read_plan(path), path, home, sites)
        for folder in (path.parent, report.out) if len(sites) < count else ():
            try:
                written = repair.write_beside(plan, path, folder)
            except OSError as error:
                report.warnings.append(f"Cannot write the plan in {folder}: {error.strerror}.")
            else:
                report.details["repaired_plan"] = shown(absolute(str(written)))
                break
    report.details["to_pin_in_source"] = [
        {"name": site.name, "filename": shown(site.filename), "row": site.row}
        | {"what": "tail" if site.kind == Kind.TAIL else "call"}
        for site in sites
    ]


def run(args: argparse.Namespace) -> int:
    as_json, script = wants_json(args), script_of(args, "verify")
    if args.dtype is not None:
        raise UsageError("--dtype needs --compare.")
    require_runtime("verify", "numpy", "torch", "psutil")
    from codedag_lint.verify.verifying import Request, verify

    resolved = None if args.plan is None else resolved_plan(args, script)
    devices, absent = _devices(resolved)
    resolved = resolved or Resolved()
    max_disk = args.max_disk or _DEFAULT_MAX_DISK

    def log(message: str) -> None:
        if not args.quiet:
            tell(message)

    log(
        f"{script.name} will run several times, the original last, so that its output files are "
        f"the original's. Recording takes at most {max_disk} MiB of temporary disk space."
    )
    request = Request(
        recorded(script, resolved, is_rounded),
        Tolerance(args.rtol, args.atol),
        devices,
        _first_edit(resolved),
        max_disk * _MIB,
        args.timeout,
        out_folder(args).absolute(),
        log,
    )
    try:
        report, sites = verify(request)
    except VerifyError as error:
        raise UsageError(str(error)) from None
    report.details |= {"stand_ins": dict.fromkeys(absent, "cpu"), "repaired_plan": None}
    if absent:
        report.warnings.append(
            f"This machine has no device for {', '.join(absent)}, so the same kernels ran on cpu. "
            "That checks their code, and not a GPU's arithmetic."
        )
    report.warnings += [
        f"Skipped {source}: {reason}." for source, reason in resolved.skipped.items()
    ]
    _repair(args, script, sites, report)
    return show(report, as_json)
