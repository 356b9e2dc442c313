"""The summary of a simulation: its calls by place, for a terminal, as JSON and as a page."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from codedag_lint.catalog.distributed import Kind
from codedag_lint.reporting.page import Cell, Code, Page, Span
from codedag_lint.reporting.report import Report, shown_path
from codedag_lint.reporting.terminal import aligned, counted
from codedag_lint.reporting.units import duration, size

VERSION = 1
_HEADERS = ("Call site", "Operation", "Class", "Ranks", "Calls", "Bytes")
_STUCK = "never returned"
_MAX_RUNS = 6


class CallSite(NamedTuple):
    filename: str
    row: int
    operation: str
    #: The function that the user's line calls, such as `backward`.
    api: str
    kind: Kind
    #: How many calls each rank made.
    calls: Mapping[int, int]
    #: The sizes of the tensors that were passed, over all calls and ranks.
    size: int


class Pause(NamedTuple):
    """A rank waits for a call, in seconds from the start."""

    start: float
    end: float
    operation: str
    filename: str
    row: int
    #: None if it never returned.
    kind: Kind | None


class Summary(NamedTuple):
    ranks: int
    nodes: int
    backend: str
    seconds: float
    sites: Sequence[CallSite]
    pauses: Mapping[int, Sequence[Pause]]


def rank_list(ranks: Iterable[int]) -> str:
    """Like `0, 1, 4-7`."""
    parts = []
    for _, pairs in groupby(enumerate(sorted(set(ranks))), lambda pair: pair[1] - pair[0]):
        run = [str(rank) for _, rank in pairs]
        parts += run if len(run) < 3 else [f"{run[0]}-{run[-1]}"]
    more = f" and {len(parts) - _MAX_RUNS} more runs" if len(parts) > _MAX_RUNS + 2 else ""
    return ", ".join(parts[:_MAX_RUNS] if more else parts) + more


def _place(filename: str, row: int, cwd: Path) -> str:
    return f"{shown_path(Path(filename), cwd)}:{row}" if filename else "(no line of yours)"


def _words(kind: Kind) -> str:
    return kind.replace("-", " ")


def _cells(site: CallSite, cwd: Path) -> list[str]:
    least, most = min(site.calls.values()), max(site.calls.values())
    is_plain = site.operation in site.api
    return [
        _place(site.filename, site.row, cwd),
        site.api if is_plain else f"{site.operation} in {site.api}",
        _words(site.kind),
        rank_list(site.calls),
        str(most) if least == most else f"{least} to {most}",
        size(site.size),
    ]


def headline(summary: Summary) -> str:
    calls = sum(sum(site.calls.values()) for site in summary.sites)
    how = "in lockstep" if summary.backend == "lockstep" else "on the fake backend"
    return (
        f"Simulated {counted(summary.ranks, 'rank')} on {counted(summary.nodes, 'node')} {how}: "
        f"{counted(calls, 'call')} in {duration(summary.seconds)}."
    )


def table(summary: Summary, cwd: Path) -> list[str]:
    rows = [_cells(site, cwd) for site in summary.sites]
    return aligned([_HEADERS, *rows], right=(4, 5)) if rows else []


def as_json(summary: Summary, cwd: Path) -> str:
    sites = [
        {
            "filename": shown_path(Path(site.filename), cwd) if site.filename else None,
            "row": site.row,
            "operation": site.operation,
            "api": site.api,
            "class": site.kind,
            "ranks": list(site.calls),
            "count": max(site.calls.values()),
            "bytes": site.size,
        }
        for site in summary.sites
    ]
    head = {"generator": "codedag-lint", "version": VERSION}
    run = {"ranks": summary.ranks, "nodes": summary.nodes, "backend": summary.backend}
    return json.dumps({**head, **run, "call_sites": sites}, indent=2) + "\n"


def _span(pause: Pause, cwd: Path) -> Span:
    label = f"{pause.operation} at {_place(pause.filename, pause.row, cwd)}"
    return Span(pause.start, pause.end, label, _words(pause.kind) if pause.kind else _STUCK)


def as_page(title: str, summary: Summary, report: Report, notes: Sequence[str]) -> str:
    page = Page(f"Simulation of {title}")
    page.figures({
        "Ranks": summary.ranks,
        "Nodes": summary.nodes,
        "Backend": summary.backend,
        "Findings": len(report.findings),
        "Data passed": size(sum(site.size for site in summary.sites)),
    })  # fmt: skip
    for note in notes:
        page.notice(note)
    for finding in report.findings:
        page.heading(f"{finding.code} {finding.name}")
        page.paragraph(finding.message)
        rows: list[list[Cell]] = []
        for message, place in (("Reported here", finding.place), *finding.related):
            document = report.document(place.path)
            source = document.line(place.start.row).strip() if document else ""
            rows.append([Code(str(report.spot(place))), message, Code(source)])
        page.table(("Place", "What", "Line"), rows)
    page.heading("Collectives by call site")
    page.paragraph("Calls are counted for each rank. Bytes are the sum over all calls and ranks.")
    cells = (_cells(site, report.cwd) for site in summary.sites)
    page.table(_HEADERS, ([Code(first), *rest] for first, *rest in cells))
    if summary.pauses:
        page.heading("Timeline by rank")
        page.paragraph(
            "Each bar is a wait for other ranks. The times are this machine's, where the ranks "
            "share a CPU: they show the order of events, and not a cluster's speed."
        )
        spans = {
            f"rank {rank}": [_span(pause, report.cwd) for pause in pauses]
            for rank, pauses in summary.pauses.items()
        }
        page.timeline(spans, alarms=[_STUCK])
    return page.render()
