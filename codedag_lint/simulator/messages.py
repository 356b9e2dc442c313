"""What a rank and the host tell each other. Nothing here needs torch."""

from collections.abc import Sequence
from enum import IntEnum, auto
from math import prod
from typing import Any, NamedTuple

#: Operations that make a group. Their calls carry no tensors.
INIT = "init_process_group"
NEW_GROUP = "new_group"


class Line(NamedTuple):
    """An expression in the user's code. Columns count bytes from 0, and may be unknown."""

    filename: str
    row: int
    function: str = ""
    column: int | None = None
    end_row: int | None = None
    end_column: int | None = None


class Site(NamedTuple):
    #: The user's frames, innermost first.
    lines: tuple[Line, ...]
    #: The library function that the innermost of them calls.
    api: str = ""
    #: The user's code made this very call, and not DDP or the like.
    direct: bool = False


class Spec(NamedTuple):
    """A tensor without its data."""

    shape: tuple[int, ...]
    dtype: str
    itemsize: int

    @property
    def numel(self) -> int:
        return prod(self.shape)

    @property
    def size(self) -> int:
        return self.numel * self.itemsize


class Group(NamedTuple):
    name: str
    members: Sequence[int]


class Call(NamedTuple):
    """One rank's part in an operation. `routing` says what the pieces mean."""

    operation: str
    group: Group
    #: The caller's rank in the group. `root` is one as well: the root, or the peer.
    position: int
    site: Site
    gives: tuple[Spec, ...] = ()
    takes: tuple[Spec, ...] = ()
    root: int | None = None
    reduce_op: str | None = None
    #: For `init_process_group`, the port at which the ranks meet.
    tag: int = 0
    #: The script asked for NCCL, which runs a group's calls in order on one stream.
    on_stream: bool = False
    #: The caller is given the handle.
    is_async: bool = False

    @property
    def is_p2p(self) -> bool:
        return self.operation in ("send", "recv")


class Company(IntEnum):
    """The other threads of a waiting rank, which might yet make a call."""

    NONE = auto()
    #: Daemons in the user's code, and the workers of a pool.
    HELPERS = auto()
    #: Threads in the user's code that the rank will not end without.
    PEERS = auto()


# From a rank to the host.


class Hello(NamedTuple):
    #: The rank that the host started, which is this process or an ancestor of it.
    origin: int
    #: The rank that it is expected to be, if the host or the script's own launcher started it.
    rank: int | None


class Post(NamedTuple):
    number: int
    call: Call
    data: Sequence[bytearray]


class Wait(NamedTuple):
    number: int
    site: Site
    company: Company
    #: It would sooner go on without the result than deadlock.
    soft: bool = False


class Poll(NamedTuple):
    number: int


class Ask(NamedTuple):
    """A method of a store. It is waited for like a `Post`."""

    number: int
    address: str
    method: str
    arguments: tuple[Any, ...]


class Made(NamedTuple):
    """`new_group` was called, whether or not by a member."""

    group: Group
    site: Site


class Launched(NamedTuple):
    """The script is starting a process, which may become a rank."""

    #: It does so with `mp.spawn`, which leaves no doubt.
    is_spawn: bool


class Started(NamedTuple):
    """Before its first call, the script is running another Python program."""

    program: str


class Reaped(NamedTuple):
    pid: int
    code: int


class Remark(NamedTuple):
    """A fault that one rank can see alone."""

    rule: str
    message: str
    site: Site
    fatal: bool = False
    #: The earlier call that it concerns.
    origin: Site | None = None


class Observed(NamedTuple):
    """What `cluster` has seen of devices or of training."""

    event: Any


class Ended(NamedTuple):
    #: What went wrong, as a clause.
    failure: str | None = None
    site: Site | None = None
    #: It has made `--max-steps` steps.
    stopped: bool = False


# From the host to a rank.


class Result(NamedTuple):
    number: int
    data: Any
    #: For `recv`: the sender's rank in the group.
    source: int | None = None


class Reply(NamedTuple):
    """Answers a `Wait` or a `Poll`. If the result is ready, it is among the results."""

    number: int
    results: Sequence[Result]
    #: The call has met its like.
    is_over: bool = True
