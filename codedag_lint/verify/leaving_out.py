"""What a script saves that says nothing of a migration: times, temporary paths and caches."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from codedag_lint.verify.alignment import Pair, align
from codedag_lint.verify.events import Event, Kind, Lane, Site
from codedag_lint.verify.store import Stored
from codedag_lint.verify.text import MEASUREMENT


def _saves(events: Iterable[Event]) -> Counter[Site]:
    """A worker may have been stopped sooner in one run, so its saves count as one."""
    saves = [event for event in events if event.site.kind == Kind.SAVED]
    counted = Counter(event.site for event in saves if event.lane in (Lane.MAIN, Lane.SHARED))
    return counted | Counter({event.site for event in saves})


def _is_measured(label: str, stored: Stored) -> bool:
    """One number, or a history such as `epoch_times`, but no weights such as `time_embed.bias`."""
    if len(stored.shape) == 1 and stored.dtype in ("int64", "float64"):
        ends = (found.end() for found in MEASUREMENT.finditer(label))
        return len(label.rstrip("']")) in ends
    return not stored.shape and bool(MEASUREMENT.search(label))


class LeftOut:
    def __init__(self, golden: Iterable[Event]) -> None:
        #: Those that do not save as often in each golden run.
        self.sites: set[Site] = set()
        self.labels: dict[Site, set[str]] = defaultdict(set)
        for event in golden:
            if event.site.kind == Kind.SAVED:
                # A time in whole seconds may well be the same in two golden runs.
                times = (label for label, each in event.values.items() if _is_measured(label, each))
                self.labels[event.site].update(times)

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
