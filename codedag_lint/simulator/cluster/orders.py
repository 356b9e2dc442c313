"""Finds samplers that give the same order in each epoch, or the same samples to several ranks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from math import perm
from operator import or_
from typing import NamedTuple

from codedag_lint.simulator.cluster import events
from codedag_lint.simulator.cluster.events import Pass, Shard, Trains
from codedag_lint.simulator.job import Cluster
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.outcome import Problem
from codedag_lint.simulator.wording import (
    MAX_GROUPS,
    grouped,
    last_matches,
    named,
    notes_at,
    problem,
)

#: Two shuffles that agree against these odds do not agree by chance.
_ODDS = 10**6


class _Seen(NamedTuple):
    member: Member
    about: Pass


def _passes(world: Sequence[Member], progress: str) -> list[_Seen]:
    return [
        _Seen(member, event)
        for member in world
        for event in member.events
        if isinstance(event, Pass) and event.progress == progress
    ]


def _report(rule: str, message: str, seen: Sequence[_Seen]) -> Problem:
    notes = [
        note
        for side in grouped(seen, lambda each: each.about.loop.lines)[:MAX_GROUPS]
        for note in notes_at(side[0].about.loop, named(_ranks(side), "draws from it here"))
    ]
    return problem(rule, message, seen[0].about.site, notes, last_matches(_ranks(seen)))


def _ranks(seen: Sequence[_Seen]) -> list[Member]:
    return [each.member for each in seen]


def _is_one_order(passes: Sequence[Pass]) -> bool:
    first, length = passes[0], min(len(each.head) for each in passes)
    if len(passes) < 2 or len({each.head[:length] for each in passes}) > 1:
        return False
    if first.shard:
        return len({each.shard and each.shard.seed + each.shard.epoch for each in passes}) == 1
    return perm(first.size, length) > _ODDS


def _repeats(epochs: Sequence[_Seen]) -> Iterator[Problem]:
    def run(seen: _Seen) -> object:
        about = seen.about
        return seen.member, about.site.lines, about.size, about.stage, about.loop.lines

    runs = grouped((seen for seen in epochs if seen.about.shuffles), run)
    stuck = [some[0] for some in runs if _is_one_order([seen.about for seen in some])]
    for seen in grouped(stuck, lambda each: each.about.site.lines):
        message = f"The sampler shuffles, but gives {named(_ranks(seen))} one order in every epoch"
        if shard := seen[0].about.shard:
            message += f": its epoch stays {shard.epoch}, so call `set_epoch` before each pass"
        yield _report("sampler-repeats", message, seen)


def _rounds(begun: Sequence[_Seen], epochs: Sequence[_Seen]) -> Iterator[list[_Seen]]:
    """The passes that ranks make together: those of one epoch, and each one's nth in training."""
    firsts = {
        (member, about.site.lines, about.size, about.shard.epoch): _Seen(member, about)
        for member, about in reversed(begun)
        if about.shard
    }
    for keys in grouped(reversed(firsts), lambda key: key[1:]):
        yield sorted((firsts[key] for key in keys), key=lambda seen: seen.member.label)
    earlier = Counter[object]()

    def turn(seen: _Seen) -> object:
        key = seen.about.site.lines, seen.about.size, seen.about.loop.lines
        earlier[seen.member, key] += 1
        return key, earlier[seen.member, key]

    yield from grouped(epochs, turn)


def _bad_split(seen: Sequence[_Seen], shards: Sequence[Shard], world: int) -> str | None:
    """Ranks may share a shard, as in tensor parallelism, if every shard is somebody's."""
    count, taken = shards[0].replicas, {shard.rank for shard in shards}
    if any(shard.replicas != count for shard in shards):
        return None
    if len(taken) < min(count, len(seen)) and len(seen) == world:
        twins = max(grouped(seen, lambda each: each.about.shard and each.about.shard.rank), key=len)
        return (
            f"{named(_ranks(twins))} get the same samples: their samplers have the same `rank`, "
            f"and only {len(taken)} of the {count} shards {'is' if len(taken) == 1 else 'are'} read"
        )
    held = [shard.indices for shard in shards]
    repeated = sum(each.bit_count() for each in held) - reduce(or_, held).bit_count()
    padding = -seen[0].about.size % count
    if len(taken) == len(seen) and repeated > padding:
        cause = "seeds" if len({shard.seed for shard in shards}) > 1 else "epochs"
        if len({shard.seed + shard.epoch for shard in shards}) > 1 and len(seen) == count:
            return f"The samples of {named(_ranks(seen))} overlap: their samplers' {cause} differ"
    return None


def _same_batches(seen: Sequence[_Seen], cluster: Cluster) -> str | None:
    """For ranks that feed one DDP model, whose gradients are averaged."""

    def is_by_node(each: _Seen) -> bool:
        shard = each.about.shard
        local = each.member.label % cluster.per_node, cluster.per_node
        return shard is not None and cluster.per_node > 1 and (shard.rank, shard.replicas) == local

    fed = [each for each in seen if each.about.replica and each.about.head]
    for twins in grouped(fed, lambda each: (each.about.replica, each.about.head)):
        ranks, first = named(_ranks(twins)), twins[0].about
        if len(twins) > 1 and all(map(is_by_node, seen)):
            return f"{ranks} train on the same samples: the sampler splits them within a node only"
        is_split = first.shard and first.shard.replicas > 1
        contents = {(each.about.batch, each.about.inputs) for each in twins}
        if len(twins) > 1 and len(contents) == 1 and first.batch and not is_split:
            cause = "sampler" if first.size else "loader"
            return f"{ranks} train on the same batches: the {cause} does not split the data by rank"
    return None


def problems(cluster: Cluster, world: Sequence[Member]) -> Iterator[Problem]:
    """In a script that trains, a pass with no backward is an evaluation, whose order is moot."""
    trains = any(isinstance(event, Trains) for member in world for event in member.events)
    epochs = _passes(world, events.TRAINED if trains else events.COMPLETED)
    yield from _repeats(epochs)
    for seen in _rounds(_passes(world, events.BEGUN), epochs):
        shards = [each.about.shard for each in seen if each.about.shard]
        message = _bad_split(seen, shards, len(world)) if len(shards) == len(seen) else None
        if message := message or _same_batches(seen, cluster):
            yield _report("sampler-overlap", message, seen)
