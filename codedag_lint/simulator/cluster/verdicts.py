"""What the ranks' reports of their devices and their training add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from codedag_lint.simulator.cluster import drift, orders, placement, skips
from codedag_lint.simulator.job import Cluster
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.outcome import Problem


def _worlds(members: Sequence[Member]) -> list[list[Member]]:
    """A launcher may start one set of ranks after another."""
    earlier = Counter[int]()
    worlds: defaultdict[int, list[Member]] = defaultdict(list)
    for member in sorted(members, key=lambda member: member.label):
        if member.last_call:
            worlds[earlier[member.label]].append(member)
            earlier[member.label] += 1
    return list(worlds.values())


def _problems(cluster: Cluster, members: Sequence[Member]) -> Iterator[Problem]:
    for world in _worlds(members):
        yield from placement.problems(cluster, world)
        yield from drift.problems(world)
        yield from orders.problems(cluster, world)
        yield from skips.problems(world)


def problems(cluster: Cluster, members: Sequence[Member]) -> list[Problem]:
    """A rule is reported once for a line."""
    first: dict[object, Problem] = {}
    for problem in _problems(cluster, members):
        first.setdefault((problem.rule, problem.line), problem)
    return list(first.values())
