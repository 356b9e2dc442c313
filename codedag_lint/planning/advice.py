"""What to tell a user for whom nothing moves."""

from collections.abc import Iterator

from codedag_lint.planning.planner import Decision
from codedag_lint.planning.pools import UNSEEN, is_pooled
from codedag_lint.planning.replays import INEXACT
from codedag_lint.planning.sites import TORCHS, spec_of
from codedag_lint.reporting.runtime_summary import Wait, Work
from codedag_lint.reporting.units import percent

#: A loop that waits for no more than this share of its time has little to gain from its loader.
_LITTLE_WAIT = 0.15
#: Starting workers takes about this long, so they cannot shorten a wait below it.
_LEAST_WAIT_SECONDS = 0.1
#: A share of the work that a verdict should account for.
_MUCH = 0.25
_FORKED, _IN_LOADER = "runs in a forked", "forked DataLoader"
#: From torch's errors.
_NO_GPU = ("Found no NVIDIA driver", "not compiled with CUDA", "No CUDA GPUs are available")


def _decodes(work: Work) -> bool:
    spec = spec_of(work.name)
    return spec is not None and "decodes" in spec.notes


def _busy_functions(work: list[Work], decision: Decision) -> list[Work]:
    """Beside a pool, one that ran outside it may only have waited for the results."""
    pooled = {(each.name, each.row) for each in decision.trace.stages if is_pooled(each)}
    return [e for e in work if e.is_function and (not pooled or (e.name, e.row) in pooled)]


def advice(work: list[Work], waits: list[Wait], decision: Decision) -> str:
    """Empty if something moves. The costliest of `work` comes first."""
    if decision.calls.moves or decision.chains.moves or any(not e.stays for e in decision.cuts):
        return ""
    if any(sign in (decision.trace.partial or "") for sign in _NO_GPU):
        return "The script needs a GPU. With `--ranks 1` it is shown one, and runs on the CPU."
    if not work and decision.trace.partial:
        return "The script ended before any array work, so there is nothing to plan from."
    if not work:
        return (
            "The script did no array work that could be traced, so there is nothing to move. "
            "Installed packages are not traced inside: install your own with `pip install -e`."
        )
    if decision.trace.exit_code == 1:
        return "Nothing would gain in the part that ran. Mend the script, and trace it again."
    whole = sum(each.seconds for each in work) or 1.0
    unseen = [each for each in work if each.patch_reason == UNSEEN]
    if sum(each.seconds for each in unseen) > whole * _MUCH:
        return (
            f"No array work was traced in the workers of `{unseen[0].name}` at {unseen[0].place}. "
            "If they run a library's function, call that from one of your own, and trace again."
        )
    forked = [reason for each in work if _FORKED in (reason := each.patch_reason or "")]
    if decision.goal.place_all and not forked:
        return "Change nothing: no traced call can move."
    decoding = sum(each.seconds for each in work if _decodes(each))
    if decoding > whole / 2:
        return f"Change nothing: decoding dominates, with {percent(decoding / whole)} of the work."
    functions = _busy_functions(work, decision)
    if (python := sum(each.seconds for each in functions)) > whole / 2:
        return (
            f"Move nothing: {percent(python / whole)} of the work is outside array calls. "
            f"Look at `{functions[0].name}` at {functions[0].place} first."
        )
    model = sum(e.seconds for e in work if e.process == "main" and e.patch_reason == TORCHS)
    main = sum(each.seconds for each in work if each.process != "workers") or 1.0
    # No move shortens the start of workers, which is most of the wait in a short trace.
    starts = sum(each.start_seconds for each in waits if each.workers)
    waited = sum(each.wait_seconds for each in waits) - starts
    looped = sum(each.loop_seconds for each in waits) - starts
    if model > main / 2 and waited <= looped * _LITTLE_WAIT:
        share = percent(model / main)
        if any(each.process == "workers" for each in work):
            return (
                f"Change nothing: the workers keep up, and torch itself has {share} of the main "
                "process's work."
            )
        return f"Change nothing: torch itself dominates, with {share} of the work."
    if any(_IN_LOADER in reason for reason in forked):
        return (
            "Change nothing as the code stands: its movable work runs in forked DataLoader "
            "workers. Only work that follows collation can use the device."
        )
    if forked:
        return (
            "Change nothing as the code stands: its movable work runs in forked processes. To "
            "learn what it would gain, trace it with the `spawn` start method, or in one process."
        )
    if (inexact := sum(e.seconds for e in work if e.patch_reason == INEXACT)) > whole * _MUCH:
        return (
            f"Change nothing: {percent(inexact / whole)} of the work must keep its exact floats, "
            f"and no other call would clearly gain on {decision.goal.device}."
        )
    return f"Change nothing: no call would clearly gain on {decision.goal.device}."


def about_workers(waits: list[Wait]) -> Iterator[str]:
    """Only for a plan that moves nothing, since a forked worker cannot use the device."""
    for each in waits:
        least = max(each.loop_seconds * _LITTLE_WAIT, _LEAST_WAIT_SECONDS)
        if not each.workers and each.wait_seconds - each.start_seconds > least:
            yield (
                f"{each.name} reads its own data. With free cores, "
                "`num_workers` can shorten the wait. It changes random draws, and each worker "
                "of an IterableDataset must take its own share."
            )
