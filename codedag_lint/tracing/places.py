"""The tree of call paths, and the calls that are under way in it."""

import linecache
from dataclasses import dataclass, field, replace
from types import CodeType, FrameType

from codedag_lint.tracing.events import Span, Spot
from codedag_lint.tracing.trace import Process, StageKind


@dataclass(eq=False, slots=True)
class Place:
    """Where a frame is in the program."""

    path: tuple[str, ...]
    process: Process
    depth: int = 0
    in_loader: bool = False
    #: The stage of this function, or of the nearest timed one around it.
    spot: Spot | None = None
    children: "dict[object, Place]" = field(default_factory=dict)
    spots: dict[object, Spot] = field(default_factory=dict)

    def new_spot(
        self, kind: StageKind, name: str, span: Span, module: str, targets: tuple[str, ...] = ()
    ) -> Spot:
        where = self.process, self.in_loader, self.spot, self.depth
        return Spot(kind, name, self.path, span, *where, module, targets)

    def within(self, loader: Spot) -> "Place":
        """Where a DataLoader fetches."""
        if loader not in self.children:
            self.children[loader] = Place(self.path, self.process, self.depth, True, loader)
        return self.children[loader]

    def after_fork(self) -> "Place":
        return replace(self, process="forked", children={}, spots={})


class Activation:
    """A frame whose place is known. It is kept by the frame's id, so it must end with the frame."""

    __slots__ = (
        *("accounted", "count", "id", "lost", "owner", "parent", "place", "resident", "resume"),
        *("start", "work"),
    )
    #: The clock, and the totals of the thread, when it began.
    start: float
    accounted: float
    lost: float
    work: int
    #: The id of the call around it, and 0 in `count` if this continues a call.
    parent: int
    count: int
    resident: int

    def __init__(self, place: Place, call: int, owner: object = None) -> None:
        self.place, self.id, self.owner = place, call, owner
        #: What to call when it ends.
        self.resume: object = None


def span_at(frame: FrameType) -> Span:
    """The source of the instruction that the frame is running."""
    code, row = frame.f_code, frame.f_lineno or 0
    lines = linecache.getlines(code.co_filename, frame.f_globals)
    text = lines[row - 1].rstrip().encode() if 0 < row <= len(lines) else b""
    span = Span(code.co_filename, row, len(text) - len(text.lstrip()), row, len(text))
    return span.with_source(lines)


def span_of_code(code: CodeType) -> Span:
    last = max((row for _, _, row in code.co_lines() if row), default=code.co_firstlineno)
    span = Span(code.co_filename, code.co_firstlineno, 0, last, 0)
    return span.with_source(linecache.getlines(code.co_filename))
