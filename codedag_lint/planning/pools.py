"""Time that a program spends waiting for a pool of threads or processes."""

from codedag_lint.tracing.trace import Stage, Trace

UNSEEN = "it waits for workers, in which no array work was traced"

_ROUNDING = 1e-6
_POOLS = (
    *("multiprocessing.pool.", "concurrent.futures.", "joblib.Parallel."),
    *("tqdm.contrib.concurrent.", "loky.", "joblib.externals.loky."),
)


def is_wait(stage: Stage) -> bool:
    """Whether it is a call that hands work to a pool, or fetches the results."""
    return stage.kind == "call" and stage.name.startswith(_POOLS)


def is_pooled(stage: Stage) -> bool:
    """Whether it ran in another thread or process than the script's own, and not for a loader."""
    return not stage.in_loader and (stage.process != "main" or stage.path[:1] != ("<module>",))


def repeated_waits(trace: Trace) -> set[int]:
    """The ids of the waits for workers whose own stages have that time.

    A pool of one may do its work inside the call, whose own time is then less than its total.
    """
    has_work = any(is_pooled(e) and e.kind != "function" and not is_wait(e) for e in trace.stages)
    waits = filter(is_wait, trace.stages)
    return {e.id for e in waits if has_work or e.total_seconds - e.own_seconds > _ROUNDING}
