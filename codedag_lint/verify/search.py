"""Finds the operations that change a result. It runs nothing itself."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

#: A call site, and what shows that a run does not match.
S = TypeVar("S")
E = TypeVar("E")


class Alone(Enum):
    """How a site's calls did alone, on the golden input."""

    EQUAL = auto()
    ROUNDS = auto()
    WRONG = auto()


class Found(NamedTuple, Generic[S, E]):
    site: S
    #: For a site that only bisection found: the first run that had it on the device and failed.
    evidence: E | None


@dataclass
class Search(Generic[S, E]):
    #: In dataflow order.
    sites: Sequence[S]
    #: Runs the program with these sites pinned to their originals. None means that it matches.
    run: Callable[[frozenset[S]], E | None]
    log: Callable[[str], None]
    name: Callable[[S], str]
    rounds: int = 0
    found: list[Found[S, E]] = field(default_factory=list)
    _outcomes: dict[frozenset[S], E | None] = field(default_factory=dict)

    def repair(self, evidence: E, alone: Mapping[S, Alone]) -> E | None:
        """Pins sites until the result matches. Returns the mismatch that no site explains."""
        self._outcomes[frozenset()] = evidence
        self.found = [Found(site, None) for site in self.sites if alone.get(site) is Alone.WRONG]
        suspects = [site for site in self.sites if alone.get(site) is not Alone.EQUAL]
        while (left := self._outcome(pinned := self._pinned())) is not None:
            # Calls that are each right alone can still go wrong together, through shared state.
            for candidates in (suspects, self.sites):
                if culprit := self._bisect([s for s in candidates if s not in pinned], pinned):
                    self.found.append(culprit)
                    break
            else:
                return left
        return None

    def _pinned(self) -> frozenset[S]:
        return frozenset(each.site for each in self.found)

    def _outcome(self, pinned: frozenset[S], subject: str = "") -> E | None:
        """A run is a round of the search if it has a subject. Any other only checks a repair."""
        if pinned not in self._outcomes:
            outcome = self._outcomes[pinned] = self.run(pinned)
            verdict = "the result matches" if outcome is None else "the result differs"
            self.rounds += bool(subject)
            label = f"Round {self.rounds}: with {subject}" if subject else "With those pinned"
            self.log(f"{label}, {verdict}.")
        return self._outcomes[pinned]

    def _bisect(self, candidates: Sequence[S], pinned: Collection[S]) -> Found[S, E] | None:
        """The first candidate that makes the result differ, with all that follow it pinned."""

        def outcome(count: int) -> E | None:
            last = f", up to {self.name(candidates[count - 1])}," if count else ""
            subject = f"{count} of {len(candidates)} suspects{last} on the device"
            return self._outcome(frozenset((*pinned, *candidates[count:])), subject)

        good, bad = 0, len(candidates)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if outcome(middle) is None else (good, middle)
        if good == 0 and outcome(0) is not None:
            return None
        return Found(candidates[bad - 1], outcome(bad))
