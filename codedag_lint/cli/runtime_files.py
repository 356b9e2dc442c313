"""The files that `--runtime` writes: its reports, and with `--fix` the user's source."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from codedag_lint.cli.out_folder import DEFAULT_OUT, not_ours, require_writable
from codedag_lint.cli.output import shown, tell, tell_new_dependency
from codedag_lint.linter import vendoring
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.fixing import Change
from codedag_lint.linter.writing import WriteError, replace_source, write_atomically
from codedag_lint.planning.planner import GENERATOR, Decision
from codedag_lint.planning.sources import Workspace
from codedag_lint.planning.times import steady
from codedag_lint.reporting import diff
from codedag_lint.reporting.dataflow import PictureError, svg_of
from codedag_lint.tracing.graphs import graph_of
from codedag_lint.tracing.storage import write_trace
from codedag_lint.tracing.trace import Trace

NAMES = {
    "plan": "plan.json",
    "patch": "migration.patch",
    "graph": "graph.svg",
    "report": "report.html",
}
#: Every report of ours has this, so that a user's file of the same name can be told from one.
_MARK = b"codedag-lint"
_HEAD_BYTES = 200


class OutFolder:
    def __init__(self, name: str | None) -> None:
        """Raises UsageError, before the script has run, unless the reports can be written."""
        self._path = Path(name or DEFAULT_OUT)
        #: What names this folder in another command.
        self.flags = ["--out", name] if name else []
        #: What has been written, by kind.
        self.written: dict[str, str] = {}
        for each in NAMES.values():
            path = self._path / each
            if path.is_dir() or (path.is_file() and _MARK not in (path.read_bytes() or _MARK)):
                raise not_ours(path, GENERATOR)
        for path in (self._path / "trace.json", *self._path.glob("trace.rank*.json")):
            if path.is_dir() or (path.is_file() and not _is_trace(path)):
                raise not_ours(path, GENERATOR)
        require_writable(self._path)
        try:
            self._path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"--out cannot use {self._path}: {error.strerror}.") from None

    def trace(self, trace: Trace, *, simulated: bool = False) -> None:
        rank = "" if trace.rank is None or simulated else f".rank{trace.rank}"
        path = self._path / f"trace{rank}.json"
        write_trace(trace, path)
        self.written["trace"] = str(path)

    def clear(self) -> None:
        """An earlier run's reports must not be taken for those of a new trace."""
        for name in NAMES.values():
            (self._path / name).unlink(missing_ok=True)

    def name(self, kind: str) -> str:
        return str(self._path / NAMES[kind])

    def write(self, kind: str, data: str | bytes) -> None:
        encoded = data.encode(errors="backslashreplace") if isinstance(data, str) else data
        write_atomically(self._path / NAMES[kind], encoded, durable=False)
        self.written[kind] = self.name(kind)


def _is_trace(path: Path) -> bool:
    """Also one that is damaged, or of another version."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or (b'"version"' in head and b'"command"' in head)


def plan_text(decision: Decision) -> str:
    return json.dumps(decision.plan.as_dict(), indent=2) + "\n"


def picture(decision: Decision, title: str) -> str | None:
    """Its clusters are the devices. None, after a warning, if it cannot be drawn."""
    moves = [*decision.calls.moves, *decision.chains.moves]
    devices = {stage.id: move.device for move in moves for stage in move.stages}
    dag = graph_of(decision.trace)
    stages = {key: node.attributes.get("stage") for key, node in dag.nodes.items()}
    seconds = steady(decision.trace)
    for key, stage in stages.items():
        if stage is not None:
            calls = dag.nodes[key].performance["call_count"]
            dag.nodes[key].performance = {
                "execution_time": seconds.get(stage, 0.0),
                "call_count": calls,
            }
    labels = {key: f"moves to {devices[s]}" for key, s in stages.items() if s in devices}
    batched = {stage.id for cut in decision.cuts if not cut.stays for stage in cut.stages()}
    labels |= {key: "left to the batch" for key, s in stages.items() if s in batched}
    try:
        return svg_of(dag.nodes.values(), dag.edges, f"{title}, once warm", labels)
    except PictureError as error:
        tell(f"warning: There is no {NAMES['graph']}. {error}")
        return None


def svg_file(markup: str) -> str:
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- codedag-lint -->\n{markup}\n'


def _copies(decision: Decision, workspace: Workspace) -> set[Path]:
    copies = (workspace.wishes(each.old.path).vendored_ops for each in decision.rewrites)
    return {copy for copy in copies if copy}


def source_diff(decision: Decision) -> bytes:
    lines = (
        line
        for old, new in decision.rewrites
        for line in diff.patch(
            old.path.relative_to(decision.root).as_posix(), old.to_bytes(), new.to_bytes()
        )
    )
    return b"".join(lines)


def _copy_diff(copy: Path, root: Path) -> Iterator[bytes]:
    real = Path(os.path.realpath(copy))
    if not real.is_relative_to(root):
        tell(f"warning: The patch cannot reach the copy of ops in {shown(copy)}. Use --fix.")
        return
    for path, data in vendoring.outdated(real):
        name, exists = path.relative_to(root).as_posix(), path.exists()
        lines = list(diff.patch(name, path.read_bytes() if exists else b"", data))
        yield from lines if exists or not lines else [b"--- /dev/null\n", *lines[1:]]


def patch_file(decision: Decision, workspace: Workspace) -> bytes:
    """Empty if nothing moves. It brings the copy of `ops` that the config asks for."""
    if not decision.rewrites:
        return b""
    copies = sorted(_copies(decision, workspace))
    added = b"".join(line for copy in copies for line in _copy_diff(copy, decision.root))
    # `git apply` and `patch` skip what comes before the first file.
    return f"Written by {GENERATOR}.\n\n".encode() + source_diff(decision) + added


def apply(decision: Decision, workspace: Workspace) -> list[Path]:
    """Returns the files that it changed, and warns of the others. Raises UsageError."""
    for copy in _copies(decision, workspace):
        vendoring.write_copy(copy)
    changes = []
    for old, new in decision.rewrites:
        try:
            replace_source(old, new)
            changes.append(Change(old, new))
        except WriteError as error:
            tell(f"warning: {shown(old.path)} was not changed: {error}.")
    tell_new_dependency(changes)
    return [change.old.path for change in changes]
