"""Finds the subgraphs that a graph repeats. Nodes are known by their positions in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from codedag_lint.graph.dag import CALLS, VARIABLE, DAGNode, Edge
from codedag_lint.optimizer.inputs import attribute

#: A row for each instance. The nodes of a column are repeats of one another.
Pattern = list[list[int]]

_PLACE = ("context", "process", "filename", "row", "column")
_DIGITS = re.compile(r"\d+")


class _Step(NamedTuple):
    """An edge that leaves a node of an instance, described alike in all instances."""

    kind: str
    #: The label of its target, and how many earlier targets have that too.
    label: int
    ordinal: int


def signature(node: DAGNode) -> tuple[str, ...]:
    """Repeats agree in this. Variables are often numbered, and their shapes may vary."""
    name = _DIGITS.sub("", str(node.name)) if node.node_type == VARIABLE else str(node.name)
    return node.node_type, name, *(str(attribute(node, key)) for key in _PLACE)


class Repeats:
    def __init__(self, nodes: Sequence[DAGNode], edges: Sequence[Edge], depth: int) -> None:
        self._depth = depth
        numbers: dict[Hashable, int] = {}
        self._labels = [numbers.setdefault(signature(node), len(numbers)) for node in nodes]
        self._counts = Counter(self._labels)
        self._is_variable = [node.node_type == VARIABLE for node in nodes]
        self._is_located = [attribute(node, "row") is not None for node in nodes]
        self._after: list[list[tuple[int, str]]] = [[] for _ in nodes]
        self._before: list[list[int]] = [[] for _ in nodes]
        for source, target, kind in dict.fromkeys(edges):
            # A variable belongs to what made it, not to the function that it was made in.
            if not (kind == CALLS and self._is_variable[target] and not self._is_variable[source]):
                self._after[source].append((target, kind))
                self._before[target].append(source)
        self._free: set[int] = set()

    def around(self, anchors: Sequence[int]) -> list[Pattern]:
        """Disjoint patterns, of what lies within the depth downstream of these nodes."""
        self._free = self._reach(anchors)
        calls: defaultdict[int, list[int]] = defaultdict(list)
        for node in sorted(self._free):
            if not self._is_variable[node]:
                calls[self._labels[node]].append(node)
        patterns = []
        for alike in calls.values():
            for pattern in self._grown([node for node in alike if node in self._free]):
                patterns.append(pattern)
                self._free.difference_update(*pattern)
        self._add_variables(patterns)
        return patterns

    def _reach(self, anchors: Sequence[int]) -> set[int]:
        reached, latest = set(anchors), set(anchors)
        for _ in range(min(self._depth, len(self._labels))):
            latest = {target for node in latest for target, _ in self._after[node]} - reached
            reached |= latest
        return reached

    def _grown(self, anchors: list[int]) -> Iterator[Pattern]:
        """Grows all instances in step, breadth first, and parts them where they differ."""
        #: The anchor and the column of each node that an instance has taken.
        taken = {anchor: (anchor, 0) for anchor in anchors}
        pending = [([[anchor] for anchor in anchors], [0], 0)]
        while pending:
            rows, depths, column = pending.pop()
            if len(rows) < 2:
                continue
            if column == len(depths) or depths[column] == self._depth:
                yield rows
                continue
            for group in self._grouped(rows, column, taken):
                for row, targets in group:
                    for target in targets:
                        taken[target] = row[0], len(row)
                        row.append(target)
                deeper = depths + [depths[column] + 1] * len(group[0][1])
                pending.append(([row for row, _ in group], deeper, column + 1))

    def _grouped(
        self, rows: Pattern, column: int, taken: dict[int, tuple[int, int]]
    ) -> list[list[tuple[list[int], list[int]]]]:
        """The rows that go on alike from this column, each with the nodes that it gains."""
        steps = [self._steps(row, column, taken) for row in rows]
        claims = Counter(target for each in steps for target in each.values())
        shared = {self._labels[target] for target, count in claims.items() if count > 1}
        votes = Counter(step for each in steps for step in each if step.label not in shared)
        if self._is_located[rows[0][0]]:
            # Runs of one place in the source fold whichever branches they took, so the pattern is
            # what all have in common. A call that also runs elsewhere becomes its own anchor.
            common = [
                step
                for step, count in sorted(votes.items())
                if count == len(rows)
                and (self._is_variable[steps[0][step]] or self._counts[step.label] == count)
            ]
            pairs = zip(rows, steps, strict=True)
            return [[(row, [each[step] for step in common]) for row, each in pairs]]
        groups = defaultdict(list)
        for row, each in zip(rows, steps, strict=True):
            own = tuple(sorted(step for step in each if step in votes))
            inner = frozenset(
                (kind, taken[target][1])
                for target, kind in self._after[row[column]]
                if target in taken and taken[target][0] == row[0]
            )
            groups[own, inner].append((row, [each[step] for step in own]))
        return list(groups.values())

    def _steps(
        self, row: list[int], column: int, taken: dict[int, tuple[int, int]]
    ) -> dict[_Step, int]:
        """A call that runs only once, or more often than the anchor, is no part of an instance."""
        most = self._counts[self._labels[row[0]]]
        found: dict[int, _Step] = {}
        seen: dict[int, int] = {}
        for target, kind in self._after[row[column]]:
            label = self._labels[target]
            is_open = target in self._free and target not in taken and target not in found
            if is_open and (self._is_variable[target] or 1 < self._counts[label] <= most):
                seen[label] = seen.get(label, -1) + 1
                found[target] = _Step(str(kind), label, seen[label])
        return {step: target for target, step in found.items()}

    def _add_variables(self, patterns: list[Pattern]) -> None:
        """The other variables fold where the calls that make them do, or else those that read."""
        places = {
            node: (index, column, number)
            for index, pattern in enumerate(patterns)
            for number, row in enumerate(pattern)
            for column, node in enumerate(row)
        }
        alike: defaultdict[Hashable, list[tuple[int, int, int]]] = defaultdict(list)
        siblings: Counter[Hashable] = Counter()
        for node, label in enumerate(self._labels):
            if node in places or not self._is_variable[node]:
                continue
            makers = [places[source] for source in self._before[node] if source in places]
            readers = [places[target] for target, _ in self._after[node] if target in places]
            if makers or readers:
                index, column, number = min(makers or readers)
                role = label, bool(makers), index, column
                # Two variables of one instance are never repeats of each other.
                siblings[role, number] += 1
                alike[role, siblings[role, number]].append((index, number, node))
        for members in alike.values():
            if len(members) == len(pattern := patterns[members[0][0]]):
                for _, number, node in members:
                    pattern[number].append(node)
            elif len(members) > 1:
                patterns.append([[node] for _, _, node in members])
