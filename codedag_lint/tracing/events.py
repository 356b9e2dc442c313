"""What the recorder hands to those who listen. None of it holds an array."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from codedag_lint.catalog.plan import source_hash
from codedag_lint.tracing.trace import Process, StageKind, Value

#: Of a call with more arrays than this, the rest count towards its bytes but are not described.
MAX_VALUES = 16
_MAX_TEXT = 200


class Span(NamedTuple):
    """The fields of a `Stage` that say where it is."""

    filename: str
    row: int
    column: int
    end_row: int
    end_column: int
    text: str = ""
    hash: str = ""

    def with_source(self, lines: Sequence[str]) -> "Span":
        own = lines[self.row - 1 : self.end_row]
        return (
            self._replace(text=own[0].strip()[:_MAX_TEXT], hash=source_hash(own)) if own else self
        )


@dataclass(eq=False)
class Spot:
    """A stage without its measurements."""

    kind: StageKind
    name: str
    path: tuple[str, ...]
    span: Span
    process: Process
    in_loader: bool
    parent: "Spot | None"
    #: How many functions are around it.
    depth: int
    module: str = ""
    #: The variables that its results are assigned to.
    targets: tuple[str, ...] = ()
    #: Tells apart the loaders that one loop reads, as for training and for validation.
    variant: tuple[object, ...] = ()

    @cached_property
    def key(self) -> tuple[Any, ...]:
        """Equal for the same stage in different processes."""
        around = self.parent and self.parent.key
        where = self.path, self.span, self.process, self.in_loader
        return self.kind, self.name, *where, self.variant, around


@dataclass(slots=True)
class Version:
    """An array's contents, from the operation that gave them until the next write."""

    id: int
    #: None if the array was made out of sight.
    spot: Spot | None
    output: int
    value: Value
    name: str


@dataclass(slots=True)
class Event:
    """One call, or more calls that were only counted, or the continuation of a generator."""

    spot: Spot
    id: int
    #: The id of the function's call that it ran in.
    parent: int
    #: When a function began, or anything else ended. In this order, every edge leads forward.
    at: float
    total: float = 0.0
    own: float = 0.0
    count: int = 1
    reads: Sequence[Version] = ()
    inputs: Sequence[Value] = ()
    #: The most that one of its calls added, and what the others added together.
    memory: int = 0
    more_memory: int = 0
    outputs: Sequence[Version] = ()
    writes: bool = False
    is_view: bool = False
    #: The dataset's indices, for a batch.
    indices: tuple[int, ...] | None = None
    #: For a worker's batch, the loader that will receive what it read.
    feeds: Spot | None = None


class Sink(Protocol):
    def add(self, event: Event) -> bool:
        """Returns whether the event was the first of its stage."""

    def fresh(self) -> "Sink":
        """An empty one with the same settings, for a worker."""
