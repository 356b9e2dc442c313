"""Which of a trace's time is the pipeline's steady work, and which is paid once."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase

from codedag_lint.planning.pools import repeated_waits
from codedag_lint.tracing.trace import Stage, Trace

#: A function's own time is listed from this time and this share of the work.
_LEAST_SECONDS, _LEAST_SHARE = 0.05, 0.05
#: Each probe leaves a little of its cost in the function around it, and at most this much.
_PROBE_SECONDS = 25e-6


def warm(stage: Stage) -> float:
    """Without what its first call took in addition, which is mostly imports and compilation."""
    if stage.calls < 2:
        return stage.own_seconds
    rest = (stage.total_seconds - stage.first_seconds) / (stage.calls - 1)
    return max(stage.own_seconds - max(stage.first_seconds - rest, 0), 0)


def set_up(trace: Trace) -> set[int]:
    """The ids of what only prepares a training loop.

    That is a call that ran once, as to make the optimizer, and the functions that a constructor
    called, as to build the model.
    """
    stages = {stage.id: stage for stage in trace.stages}
    loops = [stages[loader.stage] for loader in trace.loaders if loader.batches > 1]
    loops += (e for e in trace.stages if e.calls > 1 and fnmatchcase(e.name, "torch.optim.*.step"))

    def around(stage: Stage) -> Iterator[Stage]:
        while stage.parent is not None:
            yield (stage := stages[stage.parent])

    looping = {each.id for loop in loops for each in around(loop)}

    def is_set_up(stage: Stage) -> bool:
        if stage.kind != "function":
            return stage.calls == 1 and stage.kind != "loader"
        once = (each for each in around(stage) if each.calls == 1 and each.id not in looping)
        return any(each.name.endswith(".__init__") for each in once)

    return {e.id for e in trace.stages if loops and not e.in_loader and is_set_up(e)}


def steady(trace: Trace) -> dict[int, float]:
    """The warm seconds of the stages that are work, by id.

    A wait for workers is none, since their own stages have that time. Nor is the own time of a
    function that ran once, such as `main`, which cannot be told from imports and set-up, or
    a time that the probes could account for, or any other set-up.
    """
    others = set_up(trace) | {loader.stage for loader in trace.loaders if loader.workers}
    others |= repeated_waits(trace)
    inner: Counter[int | None] = Counter()
    for stage in trace.stages:
        inner[stage.parent] += stage.calls

    def is_work(stage: Stage) -> bool:
        if stage.kind != "function":
            return True
        probes = (stage.calls + inner[stage.id]) * _PROBE_SECONDS
        return (stage.calls > 1 or stage.in_loader) and warm(stage) > probes

    return {e.id: warm(e) for e in trace.stages if e.id not in others and is_work(e)}


def slow_functions(trace: Trace) -> list[list[Stage]]:
    """The stages of each function that spends much time outside array work."""
    seconds = steady(trace)
    groups: dict[tuple[str, int, str], list[Stage]] = {}
    for stage in trace.stages:
        if stage.kind == "function" and stage.id in seconds:
            groups.setdefault((stage.filename, stage.row, stage.name), []).append(stage)
    least = max(_LEAST_SECONDS, _LEAST_SHARE * sum(seconds.values()))
    return [group for group in groups.values() if sum(map(warm, group)) > least]


def remainder(trace: Trace, listed: list[Stage]) -> float:
    """The main process's seconds outside the loaders and these stages."""
    stages = {each.id: each for each in (*listed, *(e for e in trace.stages if e.kind == "loader"))}
    spent = sum(each.own_seconds for each in stages.values() if each.process == "main")
    return max(trace.seconds - spent, 0)
