"""The declaration of one operation."""

from typing import Literal, NamedTuple

Parity = Literal["exact", "close", "approximate", "none"]
#: From best to worst.
PARITIES: tuple[Parity, ...] = ("exact", "close", "approximate", "none")


class Variant(NamedTuple):
    """A kernel's parity for integer input, and for float or complex input."""

    integer: Parity
    floating: Parity
    #: Between spaces: names of the library's constants, `None`, or the strings that it takes.
    modes: str = ""
    #: How far an approximate result may be off, in the words that `_tolerance` reads.
    tolerance: str = ""


EXACT = (Variant("exact", "exact"),)


class Spec(NamedTuple):
    #: The original's dotted name.
    source: str
    #: `family.module.function` under `_kernels`.
    implementation: str
    parameters: tuple[str, ...]
    #: The parameters that carry bulk data. `*name` takes a list of them. A creator has none.
    inputs: tuple[str, ...]
    #: What an input may be: `array`, `pillow` or `tensor`.
    accepts: tuple[str, ...]
    variants: tuple[Variant, ...]
    #: The parameter that the result is written to, if it is given.
    writes: str
    #: The destination may be the input itself: the original reads each value before writing it.
    in_place: bool
    #: The result may be the first input, or a view of it.
    aliases: bool
    #: The parameter that chooses the algorithm, and the name of its default.
    mode: str
    default_mode: str
    #: The bits of the mode that are flags, each listed as a mode of its own.
    mode_flags: int
    #: The kernel also takes a whole batch, as an `Array` whose `batch` is set.
    vectorised: bool
    #: False where the original's values are random or undefined, and cannot be compared.
    checked: bool

    @property
    def library(self) -> str:
        return self.source.partition(".")[0]


class Options(NamedTuple):
    """The keywords that say how a call may run."""

    setting: str
    keep: bool
    exact: bool
    approximate: bool
