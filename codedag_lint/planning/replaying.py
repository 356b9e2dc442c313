"""Replays sampled calls in a new interpreter, so that a kernel that crashes costs only itself."""

import json
import os
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from codedag_lint.planning.conditions import noted
from codedag_lint.planning.replays import Column, ColumnReplay, Replay, Replays
from codedag_lint.planning.sites import Site
from codedag_lint.planning.tails import TracedTail
from codedag_lint.tracing import scripts
from codedag_lint.tracing.trace import Trace

#: No stage is begun after this long.
_MAX_SECONDS = 120.0
_MAX_CRASHES = 3
#: `ops` would obey these in place of what the replay asks for.
_UNSET = {"CODEDAG_DEVICE": "", "CODEDAG_STATS": ""}
_INTERRUPTED = 130


class Request(NamedTuple):
    stage: int
    source: str
    flag: str
    #: DataLoader workers give torch one thread.
    one_thread: bool
    writes: bool


class Job(NamedTuple):
    trace: Trace
    samples: Path
    #: If the machine lacks it, the CPU stands in.
    device: str
    requests: list[Request]
    #: Each with whether its tail has transforms of torchvision.
    columns: dict[Column, bool]
    #: Takes one JSON object on each line, as soon as it is known.
    journal: Path
    seconds: float
    #: Those that the script gave torch.
    threads: int | None


def _work(job: Job) -> None:
    from codedag_lint.planning.trials import run

    run(job)
    os._exit(0)  # Unloading torch takes a good part of a second.


def _requests(sites: list[Site]) -> list[Request]:
    """The costliest come first. Approximate sites are among them, for a later `--unsafe-fixes`."""
    wanted = [site for site in sites if not site.stays or site.flag == "approximate"]
    pairs = [(stage, site) for site in wanted for stage in site.stages]
    return [
        Request(
            stage.id,
            site.spec.source,
            site.flag,
            stage.in_loader and stage.process != "main",
            stage.writes,
        )
        for stage, site in sorted(pairs, key=lambda pair: -pair[0].total_seconds)
        if site.spec
    ]


def _columns(tails: list[TracedTail]) -> dict[Column, bool]:
    found: dict[Column, bool] = {}
    for run, column, _ in (each for tail in tails for each in tail.conversions):
        is_listed = any(step.image is None and not step.parts for step in run.steps)
        found[column] = found.get(column, False) or is_listed
    return found


def replay(
    trace: Trace, sites: list[Site], tails: list[TracedTail], samples: Path, device: str
) -> Replays | None:
    """None if there is nothing to replay, or torch does not start. Raises KeyboardInterrupt."""
    pending, columns, found = _requests(sites), _columns(tails), None
    deadline, journal = time.monotonic() + _MAX_SECONDS, samples / "replays.jsonl"
    variables, threads = noted(samples)
    for _ in range(_MAX_CRASHES + 1):
        if not (pending or columns):
            break
        journal.write_bytes(b"")
        job = Job(
            trace, samples, device, pending, columns, journal, deadline - time.monotonic(), threads
        )
        quiet = subprocess.DEVNULL
        code = scripts.launch(
            partial(_work, job),
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            variables=variables | _UNSET,
        )
        if code == _INTERRUPTED:
            raise KeyboardInterrupt
        # The last piece is empty, or a line that the crash cut short.
        entries = [json.loads(line) for line in journal.read_text("utf-8").split("\n")[:-1]]
        if not entries:
            break
        found = found or Replays(**entries[0])
        for entry in entries[1:]:
            if key := entry.pop("column", None):
                found.columns[key] = ColumnReplay(**entry)
            else:
                stage = entry.pop("stage")
                found.stages[stage] = Replay(**entry)
        columns = {}
        pending = [each for each in pending if code and each.stage not in found.stages]
    return found
