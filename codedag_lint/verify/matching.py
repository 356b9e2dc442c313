"""Compares runs with the golden one. Arrays are read only where their digests differ."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from codedag_lint.verify import difference
from codedag_lint.verify.alignment import Pair
from codedag_lint.verify.difference import Described, Difference
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.events import ARGUMENT
from codedag_lint.verify.leaving_out import LeftOut
from codedag_lint.verify.runs import Run, Runner
from codedag_lint.verify.store import Stored, blocks
from codedag_lint.verify.values import Part


class Mismatch(NamedTuple):
    pair: Pair
    #: None if the control flow differs.
    difference: Difference | None = None
    arrays: tuple[Part, Part] | None = None


class Failure(NamedTuple):
    """Why a run does not match the golden one."""

    run: Run
    #: None if it did all that the golden run did, and then crashed.
    mismatch: Mismatch | None
    #: Where its control flow first differs, which may be after that.
    parting: Pair | None


class _Unequal(NamedTuple):
    """Two arrays of one shape and type whose bits differ."""

    pair: Pair
    label: str
    golden: Stored
    actual: Stored


class Matcher:
    def __init__(
        self, runner: Runner, golden: Run, log: Callable[[str], None], left_out: LeftOut
    ) -> None:
        self._runner, self._golden, self._log = runner, golden, log
        self.left_out = left_out
        #: The largest difference within the tolerance that the last `failure` met.
        self.tolerated: Mismatch | None = None

    def unsteadiness(self, again: Run, needs_arrays: bool) -> Mismatch | None:
        """How a later golden run differs. With `needs_arrays`, other bits alone are no proof."""
        self.left_out.learn(self._golden.events, again.events)
        for found in self._unequal(self._pairs(again)):
            if isinstance(found, Mismatch):
                return found
            if self._arrays(found, again) is None:  # A third run would not give them again.
                if needs_arrays:
                    continue
                message = "the bits differ, in an array that did not fit in --max-disk"
                return Mismatch(found.pair, Difference("bits", found.label, message))
            if mismatch := self._measured(found, again):
                return mismatch
        return None

    def failure(self, actual: Run) -> Failure | None:
        """Raises VerifyError."""
        self.tolerated = None
        pairs = self._pairs(actual)
        mismatch = self._mismatch(pairs, actual)
        parting = next((pair for pair in pairs if not pair.is_aligned), None)
        return Failure(actual, mismatch, parting) if mismatch or actual.code else None

    def _pairs(self, other: Run) -> list[Pair]:
        return self.left_out.pairs(self._golden.events, other.events)

    def _mismatch(self, pairs: list[Pair], actual: Run) -> Mismatch | None:
        """The earliest among the values at hand."""
        postponed = []
        for found in self._unequal(pairs):
            if isinstance(found, Mismatch):
                return found
            if self._arrays(found, actual) is None:
                postponed.append(found)
            elif mismatch := self._measured(found, actual):
                return mismatch
        shares = list(_shares(postponed, actual.job.store.limit))
        for number, share in enumerate(shares, 1):
            self._log(
                "Not all arrays fit in --max-disk. Running again to record those that differ, "
                f"part {number} of {len(shares)}."
            )
            self._record(actual, [item.actual for item in share])
            self._record(self._golden, [item.golden for item in share])
            for item in share:
                if mismatch := self._measured(item, actual):
                    return mismatch
        return None

    def _record(self, run: Run, arrays: list[Stored]) -> None:
        store = run.job.store
        if not all(map(store.has, arrays)):
            wanted = frozenset(each.digest for each in arrays)
            self._runner.run(run.job._replace(store=store._replace(wanted=wanted)))

    def _unequal(self, pairs: Iterable[Pair]) -> Iterator[Mismatch | _Unequal]:
        for pair in pairs:
            if not (pair.golden and pair.actual and pair.is_aligned):
                yield Mismatch(pair)
                continue
            theirs, ours = pair.golden.values, pair.actual.values
            if theirs == ours:
                continue
            # An argument that is a handle on one side has not been read.
            left_out = {key for key in theirs.keys() ^ ours.keys() if key.startswith(ARGUMENT)}
            left_out |= self.left_out.labels.get(pair.golden.site, set())
            theirs, ours = (
                {k: side[k] for k in side if k not in left_out} for side in (theirs, ours)
            )
            if found := difference.of_labels(theirs, ours):
                yield Mismatch(pair, found)
                continue
            for label, stored in _inputs_first(theirs):
                first, second = (Described(s.shape, s.dtype) for s in (stored, ours[label]))
                if found := difference.of_form(first, second, label):
                    yield Mismatch(pair, found)
                elif stored != ours[label]:
                    yield _Unequal(pair, label, stored, ours[label])

    def _arrays(self, item: _Unequal, run: Run) -> tuple[Part, Part] | None:
        theirs, ours = self._golden.job.store, run.job.store
        golden, actual = (ours.get(each) or theirs.get(each) for each in (item.golden, item.actual))
        return (golden, actual) if golden and actual else None

    def _measured(self, item: _Unequal, run: Run) -> Mismatch | None:
        if (arrays := self._arrays(item, run)) is None:
            raise VerifyError(
                "The arrays that differ do not fit in --max-disk, and the script does not give the "
                "same bits when it runs again, so they cannot be compared. Raise --max-disk."
            )
        found = difference.of_parts(*arrays, run.job.tolerance, item.label)
        if found is None:
            return None
        if not found.is_mismatch:
            both = filter(None, (self.tolerated, Mismatch(item.pair, found)))
            self.tolerated = max(both, key=_error)
            return None
        # Their files are about to be removed.
        golden, actual = (Part(array.copy(), dtype) for array, dtype in arrays)
        return Mismatch(item.pair, found, (golden, actual))


def _error(mismatch: Mismatch) -> float:
    return (mismatch.difference and mismatch.difference.max_abs_error) or 0


def _inputs_first(values: dict[str, Stored]) -> list[tuple[str, Stored]]:
    """If an input differs, that is the earlier difference. A destination is not an input."""
    results = {stored for label, stored in values.items() if not label.startswith(ARGUMENT)}
    return sorted(values.items(), key=lambda item: item[1] in results)


def _shares(items: list[_Unequal], limit: int) -> Iterator[list[_Unequal]]:
    """As many as fit in a store at once, and at least one. A result is often the next input."""
    share: list[_Unequal] = []
    held: set[tuple[Stored, Stored]] = set()
    total = 0
    for item in items:
        if (item.golden, item.actual) not in held:
            size = blocks(max(item.golden.size, item.actual.size))
            if share and total + size > limit:
                yield share
                share, held, total = [], set(), 0
            held.add((item.golden, item.actual))
            total += size
        share.append(item)
    if share:
        yield share
