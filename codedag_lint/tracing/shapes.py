"""What the source says of an operation."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from codedag_lint.tracing.events import Span

CALL, OPERATOR, AUGMENTED, GET, SET, ATTRIBUTE = range(6)


class Operand(NamedTuple):
    #: The variable or attribute that it is, if it is that simple.
    label: str = ""
    #: Its keyword, or `*` or `**`.
    keyword: str = ""
    #: Whether the operation writes into it.
    is_target: bool = False


class Literal(NamedTuple):
    """An operand that needs no probe."""

    #: Among all the operands.
    position: int
    keyword: str
    value: Any


@dataclass(eq=False, slots=True)
class Shape:
    form: int
    #: An operator's name, or the end of a callee's spelling.
    name: str
    span: Span
    operands: tuple[Operand, ...] = ()
    literals: tuple[Literal, ...] = ()
    targets: tuple[str, ...] = ()
    #: The label of what a method is called on.
    receiver: str = ""
    #: Whether it writes to an item that no slice selects, which may be a single element.
    by_index: bool = False
