"""What a plan and a patch have in common: moves, and the tests that each must pass."""

from collections import defaultdict
from dataclasses import dataclass, field

from codedag_lint.planning.prices import Prices
from codedag_lint.planning.sites import Site
from codedag_lint.planning.times import set_up
from codedag_lint.reporting.units import duration, percent
from codedag_lint.tracing.trace import Stage, Trace

#: A move must still gain if it takes this many times as long, and this much more for each call.
MARGIN = 1.2
LEAST_GAIN = 20e-6
#: The first two calls also run the original, to check themselves.
_LEAST_CALLS = 3
#: Where the traced run does not repay the one-off costs, some function must save this share of
#: its time, and all of them that share of all the work.
_LEAST_SHARE, _LEAST_OF_ALL = 0.15, 0.02


@dataclass(eq=False)
class Move:
    """Sites that go to one device together. The figures are sums over the traced calls."""

    sites: list[Site]
    stages: list[Stage]
    calls: int
    before: float
    after: float
    one_off: float
    uploaded: float
    downloaded: float
    device: str = ""

    @property
    def gain(self) -> float:
        return self.before - self.after


@dataclass
class Choice:
    moves: list[Move] = field(default_factory=list)
    #: Why each other site stays, as a clause.
    reasons: dict[Site, str] = field(default_factory=dict)

    @property
    def sites(self) -> dict[Site, Move]:
        return {site: move for move in self.moves for site in move.sites}

    def refuse(self, sites: list[Site], reason: str) -> None:
        for site in sites:
            self.reasons.setdefault(site, reason)


@dataclass
class Judge:
    trace: Trace
    prices: Prices
    place_all: bool
    #: The seconds that the first move costs, whichever it is.
    start: float

    def obstacle(self, site: Site, stages: list[Stage], barred: str) -> str:
        """What keeps these calls of a site on the host, apart from their price.

        `barred` is why this route cannot take the site, if it cannot.
        """
        reached = self.reached(stages)
        if not reached and (site.flag == "approximate" or not site.stays):
            return self.prices.out_of_reach(stages[0])
        if site.stays or barred:
            return site.stays or barred
        replays = [self.prices.replay(site, stage) for stage in reached]
        # One call path on which the kernel is wrong speaks against them all.
        everywhere = (self.prices.replay(site, stage) for stage in site.stages)
        if problem := next((each.problem for each in everywhere if each.problem), ""):
            return problem
        if self.place_all:
            return ""
        calls = sum(stage.calls for stage in reached)
        unknown = sum(s.calls for s, each in zip(reached, replays, strict=True) if each.missing)
        if 2 * unknown > calls:
            return next(each.missing for each in replays if each.missing)
        if calls < _LEAST_CALLS and not (self.trace.partial or self.trace.stopped):
            return "it runs too rarely: the first calls also run the original, as a check"
        return ""

    def reached(self, stages: list[Stage]) -> list[Stage]:
        return [stage for stage in stages if not self.prices.out_of_reach(stage)]

    def is_replayed(self, move: Move) -> bool:
        """If not, some of its calls are only assumed to take what they take now."""
        moving = {stage.id for stage in move.stages}
        pairs = ((site, e) for site in move.sites for e in site.stages if e.id in moving)
        return not any(self.prices.replay(*pair).missing for pair in pairs)

    def pays(self, move: Move) -> bool:
        return self.place_all or move.after * MARGIN + LEAST_GAIN * move.calls < move.before

    def too_slow(self, before: float, after: float, calls: int) -> str:
        there, here = duration(after / max(calls, 1)), duration(before / max(calls, 1))
        label = "" if self.prices.measured else "an estimated "
        verdict = "it would not gain" if after >= before else "it would gain too little"
        return f"{verdict}: {label}{there} a call with its copies, against {here} now"

    def drop_trifles(self, choice: Choice) -> None:
        """A gain that nobody would notice is not worth the wait for torch and the device."""
        moves = choice.moves
        repaid = sum(move.gain - move.one_off for move in moves) > self.start
        if self.place_all or repaid or not moves:
            return
        gains: defaultdict[tuple[str, ...], float] = defaultdict(float)
        for move in moves:
            # The trace and the replay may have met different loads, so only shares carry over.
            traced = sum(map(_warm, move.stages))
            gains[move.stages[0].path] += move.gain * max(traced / move.before, 1)
        work = self._warm_seconds()
        shares = (gain / max(work[path], gain) for path, gain in gains.items())
        whole = sum(gains.values()) / max(sum(work.values()), sum(gains.values()))
        if max(shares) >= _LEAST_SHARE and whole >= _LEAST_OF_ALL:
            return
        label = "" if self.prices.measured else "an estimated "
        reason = f"moving saves {label}{percent(whole)} of the work, which does not repay the start"
        choice.moves = []
        choice.refuse([site for move in moves for site in move.sites], reason)

    def _warm_seconds(self) -> dict[tuple[str, ...], float]:
        """The library work that each function does itself, without that of the first calls."""
        work: defaultdict[tuple[str, ...], float] = defaultdict(float)
        once = set_up(self.trace)
        for stage in self.trace.stages:
            if stage.kind in ("call", "operator") and stage.id not in once:
                work[stage.path] += _warm(stage)
        return work


def _warm(stage: Stage) -> float:
    return min(stage.total_seconds, stage.median_seconds * stage.calls)
