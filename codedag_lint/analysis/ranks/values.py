"""What is known of a value on each rank. Where nothing is known, the rules stay quiet."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Flag, auto
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from codedag_lint.analysis.ranks import worlds
from codedag_lint.analysis.ranks.worlds import ALL, COUNT, UNSURE, Lanes

#: The key of the field that stands for any item of a container.
ITEM = "*"
_MAX_FIELDS = 40
_MAX_NESTING = 3


class Mark(Flag):
    NONE = 0
    #: Where its lanes come from.
    GLOBAL = auto()
    LOCAL = auto()
    WORLD = auto()
    GROUP = auto()
    #: It differs by rank, but which rank has which entry is a guess.
    GUESS = auto()
    #: A constant that code out of sight, or a later turn of a loop, may have changed.
    SOFT = auto()
    #: A soft constant that is only one of several.
    EITHER = auto()
    #: A loop's variable, or a test of whether it is this rank's turn.
    COUNTER = auto()
    #: Data that is seen to be the same on every rank.
    COMMON = auto()
    #: It differed by rank until a collective wrote to it.
    AGREED = auto()
    #: Its content comes from each rank's own data.
    VARIES = auto()
    #: So does its length.
    RAGGED = auto()
    #: A test that deals out a loop's items, as in `index % world_size == rank`.
    DEALT = auto()
    #: A set: its order depends on the process's hash seed.
    UNORDERED = auto()

    if not TYPE_CHECKING:
        # Flag's own operators are Python code, and took a tenth of the rank analysis.
        __hash__ = object.__hash__
        __or__, __and__ = cache(Flag.__or__), cache(Flag.__and__)
        __contains__ = cache(Flag.__contains__)


PROVENANCE = Mark.GLOBAL | Mark.LOCAL | Mark.WORLD | Mark.GROUP | Mark.GUESS
DATA = Mark.VARIES | Mark.RAGGED


class Group(NamedTuple):
    """A process group, with the mask of its members if that is known."""

    members: int | None


class Value(NamedTuple):
    lanes: Lanes | None = None
    marks: Mark = Mark.NONE
    #: On each lane, a tuple of lengths. A length that is not known is None.
    shape: Lanes | None = None
    dtype: Lanes | None = None
    #: The function, object or group that it is.
    thing: Any = None
    #: Attributes, and items by index or key.
    fields: tuple[tuple[object, Value], ...] = ()
    #: The type of the wrapper that makes a backward pass from this value a collective.
    graph: str = ""

    @property
    def by_rank(self) -> bool:
        return worlds.differ(self.lanes)

    @property
    def varies(self) -> bool:
        return Mark.VARIES in self.marks

    @property
    def ragged(self) -> bool:
        return Mark.RAGGED in self.marks or worlds.shapes_differ(self.shape)

    @property
    def is_apart(self) -> bool:
        """Whether it, or anything in it, differs between ranks."""
        return self.by_rank or bool(self.marks & DATA) or any(v.is_apart for _, v in self.fields)

    @property
    def evened(self) -> Value:
        """After it has been padded or cut to a length that is not known."""
        return self._replace(lanes=None, marks=self.marks & ~Mark.RAGGED, shape=None)

    @property
    def is_true_by_data(self) -> bool:
        """A container is true by its length, whatever its items."""
        return self.ragged or (self.varies and self.field(ITEM) is None)

    @property
    def constant(self) -> object:
        """The value on every lane, or UNSURE."""
        lanes = self.firm.lanes
        return lanes[0] if lanes and lanes.count(lanes[0]) == COUNT else UNSURE

    @property
    def firm(self) -> Value:
        if Mark.SOFT in self.marks:
            return self._replace(lanes=None, marks=self.marks & ~(Mark.SOFT | Mark.EITHER))
        return self

    @property
    def soft(self) -> Value:
        if self.constant is UNSURE:
            return self
        return self._replace(marks=self.marks | Mark.SOFT, shape=None)

    @property
    def lengths(self) -> Lanes | None:
        if self.shape is None:
            return None
        firsts = (each[0] if isinstance(each, tuple) and each else None for each in self.shape)
        return tidy(tuple(UNSURE if length is None else length for length in firsts))

    def marked(self, marks: Mark) -> Value:
        return self._replace(marks=self.marks | marks) if marks else self

    def field(self, key: object) -> Value | None:
        return next((value for name, value in self.fields if name == key), None)

    def with_field(self, key: object, value: Value) -> Value:
        others = tuple(pair for pair in self.fields if pair[0] != key)[-_MAX_FIELDS:]
        return self._replace(fields=(*others, (key, value.pruned(_MAX_NESTING))))

    def pruned(self, levels: int) -> Value:
        if not self.fields:
            return self
        kept = ((key, value.pruned(levels - 1)) for key, value in self.fields if levels)
        return self._replace(fields=tuple(kept))

    def without_data(self) -> Value:
        if not self.fields and not self.graph and not self.marks & DATA:
            return self
        fields = tuple((key, value.without_data()) for key, value in self.fields)
        return self._replace(marks=self.marks & ~DATA, fields=fields, graph="")

    def synchronised(self) -> Value:
        """After a collective has written the same content on every rank."""
        fields = tuple((key, value.synchronised()) for key, value in self.fields)
        marks = Mark.AGREED if self.by_rank else self.marks & Mark.AGREED
        return Value(marks=marks, thing=self.thing, fields=fields, graph=self.graph)


UNKNOWN = Value()
AGREED = Value(marks=Mark.AGREED)
VARYING = Value(marks=Mark.VARIES)
GLOBAL_RANK = Value(worlds.GLOBAL, Mark.GLOBAL)
LOCAL_RANK = Value(worlds.LOCAL, Mark.LOCAL)
#: The index of a process that one parent started. On that one node it is global and local alike.
OWN_INDEX = Value(worlds.GLOBAL)
WORLD_SIZE = Value(worlds.SIZE, Mark.WORLD)
#: A node may have more GPUs than ranks, so this has no lanes.
DEVICE_COUNT = Value(marks=Mark.LOCAL)


def constant(value: object) -> Value:
    return Value((value,) * COUNT)


def tidy(lanes: Lanes) -> Lanes | None:
    return None if lanes.count(UNSURE) == COUNT else lanes


def computed(function: Callable[..., object], *operands: Value) -> Value:
    """Applies a function on each lane whose operands are known."""
    marks = Mark.NONE
    columns = []
    for operand in operands:
        marks |= operand.marks & PROVENANCE
        if (lanes := operand.firm.lanes) is not None:
            columns.append(lanes)
    if len(columns) < len(operands):
        return Value(marks=marks & Mark.WORLD)
    rows = list(zip(*columns, strict=True))
    answers = {row: _applied(function, row) for row in set(rows)}
    return Value(tidy(tuple(answers[row] for row in rows)), marks)


def _applied(function: Callable[..., object], row: tuple[object, ...]) -> object:
    try:
        result = UNSURE if UNSURE in row else function(*row)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return UNSURE
    return UNSURE if isinstance(result, int) and result.bit_length() > 64 else result


def sequence(items: list[Value]) -> Value:
    """A list or a tuple."""
    is_flat = 0 < len(items) <= 64 and not any(
        item.fields and item.fields[0][1].fields for item in items
    )
    known = computed(lambda *row: row, *items) if is_flat else UNKNOWN
    fields = tuple(enumerate(item.pruned(_MAX_NESTING) for item in items[:_MAX_FIELDS]))
    return known._replace(shape=((len(items),),) * COUNT, fields=fields)


def merged(first: Value, first_mask: int, second: Value, second_mask: int, trusting: bool) -> Value:
    """The value where two ways meet, each of which some lanes may have taken.

    If `trusting`, a test that is not known chose between a distributed job and a single process.
    """
    if first is second or not second_mask or first == second:
        return first
    if not first_mask:
        return second
    parted = first_mask != second_mask
    if parted:
        # Of two values that are each one of several, neither is known to have changed.
        is_new = Mark.EITHER in first.marks ^ second.marks
        own = [None if is_new and Mark.EITHER in e.marks else e.lanes for e in (first, second)]
        lanes = _chosen(own[0], first_mask, own[1], second_mask)
        marks = (first.marks | second.marks) & ~(
            Mark.SOFT | Mark.EITHER | Mark.RAGGED | Mark.COMMON
        )
        marks |= first.marks & second.marks & Mark.RAGGED
        if not worlds.differ(lanes) and Mark.SOFT in first.marks | second.marks:
            marks |= Mark.SOFT
    else:
        lanes, marks = _either(first, second, trusting)
    ones, others = dict(first.fields), dict(second.fields)
    fields = []
    for key in list(ones | others)[-_MAX_FIELDS:]:
        one, other = ones.get(key), others.get(key)
        if one and other:
            fields.append((key, merged(one, first_mask, other, second_mask, trusting)))
        elif only := one or other:
            fields.append((key, only.soft))
    return Value(
        lanes,
        marks,
        _chosen(first.shape, first_mask, second.shape, second_mask),
        _chosen(first.dtype, first_mask, second.dtype, second_mask),
        _thing(_as_group(first, second), _as_group(second, first)),
        tuple(fields),
        first.graph or second.graph,
    )


def _chosen(first: Lanes | None, first_mask: int, second: Lanes | None, mask: int) -> Lanes | None:
    if first is None and second is None:
        return None
    entries = []
    for lane in range(COUNT):
        one, other = first[lane] if first else UNSURE, second[lane] if second else UNSURE
        in_first, in_second = first_mask >> lane & 1, mask >> lane & 1
        both = one if one == other else UNSURE
        entries.append(both if in_first == in_second else one if in_first else other)
    return tidy(tuple(entries))


def _either(first: Value, second: Value, trusting: bool) -> tuple[Lanes | None, Mark]:
    # One way may have synchronised the value, so data counts only if it came by both.
    shared = first.marks & second.marks & (DATA | Mark.UNORDERED | Mark.COMMON)
    shared |= (first.marks | second.marks) & Mark.WORLD
    if trusting and any(Mark.AGREED in e.marks and e.lanes is None for e in (first, second)):
        return None, shared | Mark.AGREED  # The way without the collective is a single process's.
    for one, other in ((first, second), (second, first)):
        if one.lanes and not other.by_rank and one.constant is UNSURE and one.firm.lanes:
            is_number = all(type(entry) in (int, str) for entry in one.lanes)
            is_flag = UNSURE in one.lanes and other.lanes is not None
            if trusting or is_number or (is_flag and not any(other.lanes or ())):
                return one.lanes, one.marks & PROVENANCE | shared
    if first.by_rank or second.by_rank:
        both = first.marks & second.marks & PROVENANCE | (first.marks | second.marks) & Mark.GUESS
        return _chosen(first.firm.lanes, ALL, second.firm.lanes, ALL), both | shared
    if first.lanes and second.lanes:
        is_one = first.lanes == second.lanes and Mark.EITHER not in first.marks | second.marks
        either = Mark.NONE if is_one else Mark.EITHER
        return min(first.lanes, second.lanes, key=any), shared | Mark.SOFT | either
    return None, shared


def _as_group(value: Value, other: Value) -> Any:
    """Beside a group, None is the default one."""
    is_default = isinstance(other.thing, Group) and value.lanes == (None,) * COUNT
    return Group(ALL) if is_default and value.thing is None else value.thing


def _thing(first: Any, second: Any) -> Any:
    if first == second and type(first) is type(second):
        return first
    if {first, second} == {Group(ALL), None}:
        return None  # The default group, or one that is not known.
    if isinstance(first, Group) or isinstance(second, Group):
        return Group(None)
    if first is None or second is None:
        return first or second
    # A model that is wrapped on one way only is wrapped in the job that matters here.
    wrapped = [each for each in (first, second) if getattr(each, "type_name", "")]
    return wrapped[0] if wrapped else None


def joined(values: Iterable[Value]) -> Value:
    """Any of these, on all ranks alike."""
    result = None
    for value in values:
        result = value if result is None else merged(result, ALL, value, ALL, trusting=True)
    return result or UNKNOWN
