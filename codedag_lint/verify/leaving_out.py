"""What a script saves that says nothing of a migration: times, temporary paths and caches."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from codedag_lint.verify.alignment import Pair, align
from codedag_lint.verify.events import Event, Kind, Lane, Site
from codedag_lint.verify.text import MEASUREMENT


def _saves(events: Iterable[Event]) -> Counter[Site]:
    """A worker may have been stopped sooner in one run, so its saves count as one."""
    saves = [event for event in events if event.site.kind == Kind.SAVED]
    counted = Counter(event.site for event in saves if event.lane in (Lane.MAIN, Lane.SHARED))
    return counted | Counter({event.site for event in saves})


class LeftOut:
    def __init__(self, golden: Iterable[Event]) -> None:
        #: Those that do not save as often in each golden run.
        self.sites: set[Site] = set()
        self.labels: dict[Site, set[str]] = defaultdict(set)
        for event in golden:
            if event.site.kind == Kind.SAVED:
                # A time in whole seconds may well be the same in two golden runs.
                single = (label for label, stored in event.values.items() if not stored.shape)
                self.labels[event.site].update(filter(MEASUREMENT.search, single))

    def pairs(self, golden: Sequence[Event], other: Sequence[Event]) -> list[Pair]:
        """Without the sites that are left out."""
        sides = golden, other
        return align(*([e for e in events if e.site not in self.sites] for events in sides))

    def learn(self, golden: Sequence[Event], again: Sequence[Event]) -> None:
        """From a later golden run."""
        first, later = _saves(golden), _saves(again)
        self.sites |= {site for site in first | later if first[site] != later[site]}
        for theirs, ours in self.pairs(golden, again):
            if theirs and ours and theirs.site.kind == Kind.SAVED:
                unequal = theirs.values.items() ^ ours.values.items()
                self.labels[theirs.site].update(label for label, _ in unequal)

    def covers(self, site: Site, label: str | None) -> bool:
        return site in self.sites or label in self.labels.get(site, ())
