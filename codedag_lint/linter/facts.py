"""What cached findings rest on, as numbered facts.

In a large project each file rests on thousands, and on much the same ones as its neighbours. So a
set of facts is an integer with a bit for each, and a run tests each fact once.
"""

from collections.abc import Iterable, Iterator
from itertools import compress, count

#: A path and its state, or a project's root, a word and a digest of the files that have the word.
Fact = tuple[str, ...]

_ZEROS = bytes.maketrans(b"01", b"\0\1")


def numbers(bits: int) -> Iterator[int]:
    """The positions of the ones."""
    return compress(count(), f"{bits:b}"[::-1].encode().translate(_ZEROS))


class Facts:
    def __init__(self, rows: Iterable[Fact] = ()) -> None:
        #: An empty row is a number that is free.
        self.rows = list(rows)
        self._numbers = {fact: number for number, fact in enumerate(self.rows)}
        self._free = [number for number, fact in enumerate(self.rows) if not fact][::-1]

    def number(self, fact: Fact) -> int:
        if fact not in self._numbers:
            number = self._numbers[fact] = self._free.pop() if self._free else len(self.rows)
            self.rows[number : number + 1] = [fact]
        return self._numbers[fact]

    def among(self, bits: int) -> Iterator[Fact]:
        return map(self.rows.__getitem__, numbers(bits))

    def only(self, bits: int) -> "Facts":
        """These under their present numbers, with the others' numbers free."""
        kept = set(numbers(bits))
        rows = self.rows[: bits.bit_length()]
        return Facts(fact if number in kept else () for number, fact in enumerate(rows))


def bits_of(positions: Iterable[int]) -> int:
    ones = list(positions)
    digits = bytearray(b"0") * (max(ones, default=0) + 1)
    one = ord("1")
    for position in ones:
        digits[position] = one
    return int(digits[::-1], 2)
