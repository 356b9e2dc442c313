"""What the host knows of each process."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from codedag_lint.simulator.messages import Call, Ended, Group, Remark, Result, Site, Wait

RECENT = 3


class Posted(NamedTuple):
    member: "Member"
    number: int
    call: Call
    data: Sequence[bytearray] = ()


@dataclass(eq=False)
class Member:
    pid: int
    #: The rank that the host started, which is this process or an ancestor of it.
    origin: int
    #: None for a process that has connected only to make a call, until its group is made.
    rank: int | None
    #: The host started it.
    is_root: bool = False
    #: It has started processes of its own, and has done so with `mp.spawn`.
    has_launched: bool = False
    has_spawned: bool = False
    has_asked: bool = False
    #: The latest Python program that it ran before its first call.
    program: str = ""
    last_call: Call | None = None
    #: By number: the calls that have not met their like, and the keys that are not yet set.
    open: dict[int, Call | str] = field(default_factory=dict)
    #: By number: results that it has not taken, each with its group if that keeps them in order.
    ready: dict[int, tuple[Group | None, Result]] = field(default_factory=dict)
    #: What its threads wait for, and since when.
    waits: list[tuple[Wait, float]] = field(default_factory=list)
    #: The last operations that it took part in, each as its callers' ranks and calls.
    recent: deque[Sequence[tuple["Member", Call]]] = field(
        default_factory=lambda: deque(maxlen=RECENT)
    )
    remarks: list[Remark] = field(default_factory=list)
    events: list[Any] = field(default_factory=list)
    #: How its script ended, and when its pipes closed. The first word on that counts.
    ended: Ended | None = None
    gone_at: float | None = None
    exit_code: int | None = None
    #: Where it was when it was killed or found to be stalled, and the innermost frame of all.
    stack: Site | None = None
    innermost: str = ""

    @property
    def label(self) -> int:
        return self.origin if self.rank is None else self.rank

    @property
    def is_live(self) -> bool:
        return self.gone_at is None

    @property
    def has_spoken(self) -> bool:
        return self.last_call is not None or self.has_asked

    @property
    def is_launcher(self) -> bool:
        return self.has_launched and self.last_call is None

    @property
    def has_stopped(self) -> bool:
        return self.ended is not None and self.ended.stopped

    @property
    def has_failed(self) -> bool:
        return self.ended is not None and self.ended.failure is not None
