"""What ranks do that other ranks must match, and what is found wrong with it."""

import ast
from enum import Enum, auto
from typing import NamedTuple

from codedag_lint.analysis.ranks.values import Mark
from codedag_lint.analysis.ranks.worlds import ALL, Lanes
from codedag_lint.analysis.scopes import Scope


class Site(NamedTuple):
    node: ast.expr | ast.stmt
    scope: Scope

    @property
    def text(self) -> str:
        """Its source on one line, cut short."""
        text = " ".join(self.scope.module.source.segment(self.node).split())
        return text if len(text) <= 60 else f"{text[:57]}..."


class Guard(NamedTuple):
    """A test that sends ranks different ways."""

    test: Site
    #: The lanes that came this way.
    mask: int
    marks: Mark
    #: The `return`, `break`, `continue` or exit that it led to, if that is how it parts the ranks.
    exit: Site | None = None

    @property
    def on_data(self) -> bool:
        return Mark.VARIES in self.marks


class Kind(Enum):
    COLLECTIVE = auto()
    IMPLICIT = auto()
    #: DDP's broadcast of buffers, which only the first forward pass of an evaluation makes.
    BUFFERS = auto()
    NEW_GROUP = auto()
    SEND = auto()
    RECEIVE = auto()
    #: A call that may be any collective.
    OPAQUE = auto()
    YIELD = auto()


COLLECTIVES = (Kind.COLLECTIVE, Kind.IMPLICIT, Kind.BUFFERS, Kind.NEW_GROUP)
POINT_TO_POINT = (Kind.SEND, Kind.RECEIVE)
#: The `group_text` of a call on a device mesh that may be a part of the job.
A_MESH = "a mesh"
#: Calls that make one and the same collective.
_ALIASES = {
    "_all_gather_base": "all_gather",
    "all_gather_into_tensor": "all_gather",
    "all_gather_single": "all_gather",
    "gather_into_tensor": "gather_single",
    "_reduce_scatter_base": "reduce_scatter_single",
    "reduce_scatter_tensor": "reduce_scatter_single",
}


class Event(NamedTuple):
    kind: Kind
    operation: str
    #: The calls that lead to it, outermost first, ending with its own.
    trail: tuple[Site, ...]
    #: The lanes of its group. None if they are not known.
    members: int | None = ALL
    #: For a group that is not known to be a subgroup, how it is written.
    group_text: str = ""
    #: What has to agree between ranks, by name. For a send or a receive, the peer and the tag.
    arguments: tuple[tuple[str, Lanes], ...] = ()
    blocks: bool = True
    mask: int = ALL
    #: The lanes of the mask that a test on the rank may yet send another way.
    optional: int = 0
    #: Why lanes are missing from the mask, and the step of the trail that is in that function.
    guard: Guard | None = None
    guarded: Site | None = None
    #: The loops and the tests around it that are the same on every rank.
    conditions: tuple[object, ...] = ()

    @property
    def identity(self) -> str:
        """Events match if this is equal."""
        return _ALIASES.get(self.operation, self.operation)

    @property
    def label(self) -> str:
        return self.operation if " " in self.operation else f"`{self.operation}`"


class Problem(NamedTuple):
    rule: str
    site: Site
    message: str
    notes: tuple[tuple[str, Site], ...] = ()
    #: The call in the function being run that leads to the site, if that is in another.
    entrance: Site | None = None
