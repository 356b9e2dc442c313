"""Counts the calls by their place in the code, and keeps the times that ranks spent waiting."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from codedag_lint.catalog.distributed import ROOT, Kind, lookup
from codedag_lint.reporting.simulation import CallSite, Pause, Summary
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.messages import Call, Site

#: A long run's timeline keeps about this many waits in all. Past that, neighbours are joined.
_MAX_PAUSES = 100_000
#: The file, row, operation and the function that the user called.
_Key = tuple[str, int, str, str]


def _key(operation: str, site: Site) -> _Key:
    filename, row = site.lines[0][:2] if site.lines else ("", 0)
    return filename, row, operation, site.api or operation


def _kind(operation: str) -> Kind:
    api = lookup(f"{ROOT}.{operation}")
    return api.kind if api else Kind.CONTROL


def _thinned(pauses: Sequence[Pause]) -> list[Pause]:
    """Each pair becomes one wait that is as long as both."""
    pairs = zip(pauses[::2], pauses[1::2], strict=False)
    joined = [one._replace(end=one.end + two.end - two.start) for one, two in pairs]
    return [*joined, *pauses[len(joined) * 2 :]]


class Ledger:
    def __init__(self, start: float) -> None:
        self._start = start
        self._counts: defaultdict[_Key, Counter[Member]] = defaultdict(Counter)
        self._bytes: Counter[_Key] = Counter()
        self._pauses: defaultdict[Member, list[Pause]] = defaultdict(list)

    def count(self, member: Member, call: Call) -> None:
        key = _key(call.operation, call.site)
        self._counts[key][member] += 1
        self._bytes[key] += sum(spec.size for spec in call.gives or call.takes)

    def pause(
        self, member: Member, operation: str, site: Site, times: tuple[float, float], *, stuck: bool
    ) -> None:
        filename, row, _, _ = _key(operation, site)
        start, end = (time - self._start for time in times)
        kind = None if stuck else _kind(operation)
        self._pauses[member].append(Pause(start, end, operation, filename, row, kind))
        if len(self._pauses[member]) * len(self._pauses) > _MAX_PAUSES and not stuck:
            self._pauses[member] = _thinned(self._pauses[member])

    def summary(self, ranks: int, nodes: int, backend: str, end: float) -> Summary:
        sites = []
        for key, counts in sorted(self._counts.items()):
            by_rank: Counter[int] = Counter()
            for member, count in counts.items():
                by_rank[member.label] += count
            calls = dict(sorted(by_rank.items()))
            sites.append(CallSite(*key, _kind(key[2]), calls, self._bytes[key]))
        pauses: defaultdict[int, list[Pause]] = defaultdict(list)
        for member in sorted(self._pauses, key=lambda member: member.label):
            pauses[member.label] += self._pauses[member]
        return Summary(ranks, nodes, backend, end - self._start, sites, dict(pauses))
