"""From a trace and its replays to a plan and a patch."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from codedag_lint.catalog.plan import Plan
from codedag_lint.devices.profile import Profile
from codedag_lint.planning import marking, patches, plans
from codedag_lint.planning.calls import choose_calls
from codedag_lint.planning.chains import choose_chains
from codedag_lint.planning.choices import Choice, Judge
from codedag_lint.planning.cuts import Cut, choose_cuts
from codedag_lint.planning.pipelines import find_makers
from codedag_lint.planning.prices import Prices
from codedag_lint.planning.replays import Replays, stored
from codedag_lint.planning.sites import Site
from codedag_lint.planning.sources import Workspace, lines_of, source_files
from codedag_lint.planning.spreading import device_names, spread
from codedag_lint.planning.tails import find_tails
from codedag_lint.tracing.trace import Trace

GENERATOR = "codedag-lint --runtime"

_IMPORTS_TORCH = re.compile(r"\s*(import|from)\s+(torch|kornia)")
_JOINS_RANKS = re.compile(r"[^#]*\b(init_process_group|DistributedDataParallel)\b")


class Goal(NamedTuple):
    device: str
    gpus: int = 1
    place_all: bool = False
    #: For estimates, in place of a typical device's.
    profile: Profile | None = None
    #: Whether the device is the user's choice, and not the default.
    is_named: bool = True


@dataclass
class Decision:
    trace: Trace
    goal: Goal
    sites: list[Site]
    replays: Replays | None
    judge: Judge
    #: What moves under the plan, and what under the patch.
    calls: Choice
    chains: Choice
    #: The best cut of each tail, whether or not it is made.
    cuts: list[Cut]
    plan: Plan
    rewrites: list[patches.Rewrite]
    #: The folder from which the patch applies.
    root: Path


def _has_torch(trace: Trace, files: list[Path]) -> bool:
    values = (value for stage in trace.stages for value in (*stage.inputs, *stage.outputs))
    return (
        bool(trace.loaders)
        or any(value.kind == "tensor" for value in values)
        or any(_IMPORTS_TORCH.match(line) for path in files for line in lines_of(path))
    )


def _for_all_ranks(goal: Goal, trace: Trace, files: list[Path]) -> Goal:
    """Ranks share one plan, in which `cuda` is the device that each has chosen."""
    if goal.is_named or goal.gpus > 1:
        return goal
    if trace.rank is None and not any(_JOINS_RANKS.match(e) for f in files for e in lines_of(f)):
        return goal
    return goal._replace(device=goal.device.partition(":")[0])


def would_place_all_move(decision: Decision) -> bool:
    judge = replace(decision.judge, place_all=True)
    return any(choose(decision.sites, judge).moves for choose in (choose_calls, choose_chains))


def decide(trace: Trace, sites: list[Site], goal: Goal, workspace: Workspace) -> Decision:
    """Raises StaleTrace and ReplaysError."""
    files = source_files(trace)
    goal = _for_all_ranks(goal, trace, files)
    replays = stored(trace, goal.device)
    prices = Prices(trace, goal.device, replays, goal.profile)
    judge = Judge(trace, prices, goal.place_all, prices.start(_has_torch(trace, files)))
    find_makers(sites, files, prices, workspace)
    root = patches.patch_root(sites)
    patches.rule_out(sites, root, workspace)
    cuts = choose_cuts(find_tails(trace, workspace), sites, judge, root, workspace)
    transforms, marks = marking.mark(cuts, sites, workspace)

    calls, chains = choose_calls(sites, judge), choose_chains(sites, judge)
    names = device_names(goal.device, goal.gpus)
    partitions = spread(calls.moves, trace, names) | spread(chains.moves, trace, names)
    devices, entries = plans.entries(calls.moves, sites)
    is_replayed = all(map(judge.is_replayed, (*calls.moves, *chains.moves)))
    costs = "measured" if prices.measured and is_replayed else "estimated"
    metadata = {"generator": GENERATOR, "command": trace.command, "device": goal.device}
    metadata |= {"partial": trace.partial} if trace.partial else {}
    plan = Plan(devices, goal.gpus, partitions, costs, tuple(entries), metadata, transforms)
    rewrites = patches.rewrites(chains, marks, workspace)
    return Decision(trace, goal, sites, replays, judge, calls, chains, cuts, plan, rewrites, root)
