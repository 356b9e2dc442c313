"""Traces a script in a new interpreter."""

import atexit
import json
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from time import perf_counter
from types import CodeType, TracebackType

from codedag_lint.tracing import scripts, session, swapping
from codedag_lint.tracing.folding import Folder, Sum, fill
from codedag_lint.tracing.samples import Sampler
from codedag_lint.tracing.scripts import Script
from codedag_lint.tracing.session import Part, Subscription
from codedag_lint.tracing.trace import Trace

_TRACING = os.path.join(os.path.dirname(__file__), "")
_PROGRESS_SECONDS = 1.0
_MAX_MESSAGE = 200
#: The file in which the script's process says how it ended.
_ENDING = "ending.json"


def trace_script(
    script: Script,
    *,
    samples: Path | None = None,
    sampled: frozenset[str] = frozenset(),
    max_batches: int | None = None,
    stdout: int | None = None,
    progress: Callable[[str], None] | None = None,
    prepare: Callable[[], object] | None = None,
) -> Trace:
    """The trace of all the script's processes, however it ends.

    The arguments of a few calls of each `sampled` name are saved in `samples`. `prepare` must be
    picklable, and is called before the script in its process.
    """
    rank = os.environ.get("RANK", "")
    trace = Trace(script.words, os.getcwd(), rank=int(rank) if rank.isdecimal() else None)
    sampler = None
    if samples is not None and sampled:
        samples.mkdir(parents=True, exist_ok=True)
        sampler = Sampler(os.path.abspath(samples), sampled)
    with tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True) as folder:
        wanted = Subscription(
            Folder(), folder, sampler=sampler, max_batches=max_batches, saves_main=True
        )
        start = perf_counter()
        with _reporting(folder, progress):
            trace.exit_code = scripts.launch(partial(_run, script, wanted, prepare), stdout=stdout)
        trace.seconds = perf_counter() - start
        whole, stopped = Sum(), None
        _conclude(trace, Path(folder, _ENDING))
        for part in session.read_parts(folder):
            whole.add(part)
            if part.stopped:
                stopped = max(stopped or 0, sum(each.batches for each in part.loaders.values()))
            if trace.partial:
                _end_worker(part)
    if stopped is not None and not trace.exit_code:
        trace.stopped = True
        trace.partial = f"it was stopped after {stopped} batch{'es' * (stopped != 1)}"
    fill(trace, whole)
    if max_batches is not None and not trace.loaders and not trace.partial:
        trace.notes.append("The script read no DataLoader, so the limit on batches did nothing.")
    return trace


def _conclude(trace: Trace, ending: Path) -> None:
    code, reason = trace.exit_code, None
    with suppress(OSError, ValueError):
        reason, trace.seconds = json.loads(ending.read_bytes())
    if reason:
        trace.partial = reason
    elif reason is None and code - 128 in signal.valid_signals():
        trace.partial = f"it was killed by {_signal_name(code - 128)}"
    elif code:
        trace.partial = f"it exited with code {code}"
    elif reason is None:
        trace.notes.append("The script ended abruptly, so its last moments may be missing.")


def _signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def _end_worker(part: Part) -> None:
    """Those of a script that was killed would otherwise go on."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(part.pid)
        # Another process may have been given the number since.
        if process.create_time() <= part.started + 1:
            process.kill()


@contextmanager
def _reporting(folder: str, progress: Callable[[str], None] | None) -> Iterator[None]:
    if progress is None:
        yield
        return
    finished, start = threading.Event(), perf_counter()

    def report() -> None:
        # With many epochs there are many parts, and reading them must not compete with the script.
        pause = _PROGRESS_SECONDS
        while not finished.wait(pause):
            before = perf_counter()
            progress(_status(session.read_parts(folder), before - start))
            pause = max(_PROGRESS_SECONDS, 100 * (perf_counter() - before))

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _status(parts: Iterable[Part], seconds: float) -> str:
    calls = batches = 0
    for part in parts:
        tallies = part.sink.tallies.items()
        calls += sum(tally.calls for spot, tally in tallies if spot.kind in ("call", "operator"))
        batches += sum(each.batches for each in part.loaders.values())
    read = f", {batches:,} batch{'es' * (batches != 1)}"
    return f"{seconds:.0f} s, {calls:,} array operations" + read * bool(batches)


def _compile(source: bytes, path: str) -> CodeType:
    return swapping.probed_module(compile(source, path, "exec", dont_inherit=True), source)


def _run(script: Script, wanted: Subscription, prepare: Callable[[], object] | None) -> None:
    pid, reason = os.getpid(), ""
    active = session.join(wanted)
    root = sys._getframe()
    active.recorder.start_at(root)

    def finish() -> None:
        active.save()
        if os.getpid() == pid:
            ending = json.dumps([reason, perf_counter() - start])
            Path(wanted.folder, _ENDING).write_text(ending)

    start = perf_counter()
    # The first to be registered runs last, after the script's threads and its own handlers.
    atexit.register(finish)
    if prepare:
        prepare()
        active.probe_loaded()
    start = perf_counter()
    with scripts.ending_as_python_does():
        try:
            scripts.execute(script, _compile)
        except SystemExit:
            raise
        except BaseException as error:
            if active.loaders.stopped:
                return
            reason = _reason(error)
            error.__traceback__ = _without_probes(error.__traceback__)
            raise
        finally:
            active.recorder.live.pop(id(root), None)
            active.save()


def _reason(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "it was interrupted"
    message = ""
    with suppress(Exception):
        message = str(error).strip().partition("\n")[0][:_MAX_MESSAGE].rstrip(".")
    kind = type(error)
    name = f"{kind.__module__}.{kind.__name__}" if kind.__name__ == "error" else kind.__name__
    return f"it raised {name}" + f" ({message})" * bool(message)


def _without_probes(first: TracebackType | None) -> TracebackType | None:
    """An interrupt may arrive while a probe runs."""
    entry, is_script = first, False
    while entry and entry.tb_next:
        is_script = is_script or swapping.is_probed(entry.tb_frame.f_code)
        if is_script and entry.tb_next.tb_frame.f_code.co_filename.startswith(_TRACING):
            entry.tb_next = entry.tb_next.tb_next
        else:
            entry = entry.tb_next
    return first
