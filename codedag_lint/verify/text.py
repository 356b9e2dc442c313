"""Compares text that holds results beside times and paths, with two golden runs to tell which."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from codedag_lint.verify.difference import Tolerance

#: A name for what a migration is meant to change, or cannot help changing.
MEASUREMENT = re.compile(
    r"((?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(run|wall)?times?|timings?|timestamp|elapsed|duration|took|eta|secs?|seconds|minutes"
    r"|latency|speed|throughput|fps|mem|memory)(?![a-z])"
)
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)")
# Before a number, `min` and `h` are that number's name.
_UNIT = re.compile(
    r"\s*([mnuµ]?s|secs?|seconds?|minutes?|fps|[KMG]i?B|\w*/s(ec)?|(min|h)(?![\s:=]*-?\d))\b"
)
_CLAUSE = re.compile(r"[,;|]|\. ")
_SPACES = re.compile(r"\s+")


class _Line(NamedTuple):
    row: int
    text: str
    #: Without those that it calls times, rates or memory.
    numbers: list[str]


def _name_in(before: str) -> str:
    """The words that belong to the next number, and not to the last one."""
    unit = _UNIT.match(before)
    rest = before[unit.end() :] if unit else before
    return _CLAUSE.split(rest)[-1] if any(map(str.isalpha, rest)) else before


def _results(pieces: list[str]) -> Iterator[str]:
    for at in range(1, len(pieces), 2):
        before, number, after = pieces[at - 1 : at + 2]
        is_clock, has_unit = ":" in (before, after), _UNIT.match("".join(pieces[at + 1 : at + 3]))
        if not (is_clock or has_unit or MEASUREMENT.search(_name_in(before))):
            yield number


def _by_wording(lines: Sequence[str]) -> dict[tuple[str, ...], list[_Line]]:
    found = defaultdict(list)
    for row, text in enumerate(lines):
        pieces = _NUMBER.split(text)
        numbers = list(_results(pieces))
        # Columns are padded to the width of their numbers.
        wording = (str(len(numbers)), *(_SPACES.sub("", each) for each in pieces[::2]))
        found[wording].append(_Line(row, text, numbers))
    return found


def _is_near(golden: str, actual: str, tolerance: Tolerance) -> bool:
    is_whole = all(each.lstrip("-").isdecimal() for each in (golden, actual))
    rtol, atol = tolerance.for_kind("i" if is_whole else "f")
    if is_whole and not (rtol or atol):
        return golden == actual
    return golden == actual or abs(float(actual) - float(golden)) <= atol + rtol * abs(
        float(golden)
    )


def _differing(
    first: list[_Line], again: list[_Line], actual: list[_Line], tolerance: Tolerance
) -> Iterator[tuple[_Line, _Line | None]]:
    """Among lines of one wording. A number that varies in one of them may vary in all."""
    if len(first) != len(again):
        return
    pairs = list(zip(first, again, strict=True))
    places = range(len(first[0].numbers))
    steady = [at for at in places if all(a.numbers[at] == b.numbers[at] for a, b in pairs)]

    def numbers(line: _Line) -> list[str]:
        return [line.numbers[at] for at in steady]

    if sorted(map(numbers, first)) == sorted(map(numbers, actual)):  # Workers print in any order.
        return
    for golden, ours in zip_longest(first, actual[: len(first)]):
        both = zip(numbers(golden), numbers(ours), strict=True) if ours else ()
        if not (ours and all(_is_near(*each, tolerance) for each in both)):
            yield golden, ours


def first_difference(
    first: Sequence[str], again: Sequence[str], actual: Sequence[str], tolerance: Tolerance
) -> tuple[str, str] | None:
    """The golden line and the migrated one. That of a run which has none is empty."""
    theirs, later, ours = map(_by_wording, (first, again, actual))
    found = [
        pair
        for wording, lines in theirs.items()
        for pair in _differing(lines, later.get(wording, []), ours.get(wording, []), tolerance)
    ]
    new = {
        line.row: line.text
        for wording, lines in ours.items()
        for line in lines[max(len(theirs.get(wording, ())), len(later.get(wording, ()))) :]
    }
    if found:
        golden, other = min(found, key=lambda pair: pair[0].row)
        return golden.text, other.text if other else new.get(golden.row, "")
    # Where the golden runs' wording varies, a line that neither has is to be expected.
    is_steady = all(len(theirs.get(key, ())) == len(later.get(key, ())) for key in theirs | later)
    return ("", new[min(new)]) if new and is_steady else None
