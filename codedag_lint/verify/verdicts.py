"""How the calls of one site did alone, on their golden input."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from codedag_lint.verify.difference import Difference
from codedag_lint.verify.events import EQUAL, Event, Kind, Site
from codedag_lint.verify.matching import Failure
from codedag_lint.verify.search import Alone
from codedag_lint.verify.store import Store, Stored
from codedag_lint.verify.values import Part


class Trials:
    def __init__(self) -> None:
        self.calls = self.wrong = 0
        self.has_untried = False
        #: The first call that was wrong, or else the one with the largest error.
        self.telling: tuple[Event, Difference] | None = None
        #: The golden and the actual array of that call.
        self.arrays: tuple[Part, Part] | None = None

    @classmethod
    def of_tail(cls, site: Site, failure: Failure | None) -> "Trials":
        """From a run in which nothing else was migrated. Its calls are the loop's batches."""
        trials, mismatch = cls(), failure and failure.mismatch
        if mismatch and mismatch.difference and mismatch.pair.event.site.kind == Kind.BATCH:
            trials.telling = replace(mismatch.pair.event, site=site), mismatch.difference
            trials.arrays = mismatch.arrays
        else:
            trials.has_untried = failure is not None
        return trials

    def add(self, event: Event) -> None:
        self.calls += event.trial is not None
        self.has_untried |= event.trial is None and not event.reason
        if event.trial in (None, EQUAL):
            return
        found = Difference(**event.trial["difference"])
        self.wrong += found.is_mismatch
        self.telling = min(filter(None, (self.telling, (event, found))), key=_rank)

    @property
    def verdict(self) -> Alone | None:
        if self.telling:
            return Alone.WRONG if self.telling[1].is_mismatch else Alone.ROUNDS
        return None if self.has_untried else Alone.EQUAL

    def read_arrays(self, store: Store) -> None:
        rows = self.telling[0].trial.get("arrays", ()) if self.telling else ()
        found = [store.get(Stored.read(row)) for row in rows]
        copies = [Part(part.array.copy(), part.dtype) for part in found if part]
        self.arrays = (copies[0], copies[1]) if len(copies) == 2 else None


def _rank(item: tuple[Event, Difference]) -> tuple[Any, ...]:
    """It does not depend on which worker happened to be ahead."""
    event, found = item
    error = 0 if found.is_mismatch else -(found.max_abs_error or 0)
    loader = [int(each) for each in event.process.split(".") if each]
    if event.worker is not None and loader:
        loader[-1] -= event.worker  # The workers of one epoch are started one after another.
    return not found.is_mismatch, error, loader, event.call, event.worker or 0


def trials_of(events: Iterable[Event]) -> dict[Site, Trials]:
    found: dict[Site, Trials] = {}
    for event in events:
        if event.site.is_operation:
            found.setdefault(event.site, Trials()).add(event)
    return found
