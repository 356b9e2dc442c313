"""One row of the tables in `cv2.py`, `numpy.py`, `ndarray.py` and `operator.py`."""

from typing import Literal, NamedTuple

Parity = Literal["exact", "close", "approximate", "none"]
#: From best to worst.
PARITIES: tuple[Parity, ...] = ("exact", "close", "approximate", "none")


class Variant(NamedTuple):
    """A kernel's parity for integer and for float input."""

    integer: Parity
    floating: Parity
    #: Names of the library's constants, between spaces. Empty for an operation without modes.
    modes: str = ""
    #: The largest absolute error of an approximate result.
    tolerance: float = 0


EXACT = (Variant("exact", "exact"),)


class Spec(NamedTuple):
    #: The original's dotted name.
    source: str
    #: `module.function` under `_kernels`.
    implementation: str
    parameters: tuple[str, ...]
    #: The parameters that carry bulk data. `*name` takes a list of them.
    inputs: tuple[str, ...]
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

    @property
    def library(self) -> str:
        return self.source.partition(".")[0]
