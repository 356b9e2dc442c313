"""Groups the operations that pass arrays to one another, and decides which results stay put."""

import ast
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arrays.fetching import is_only_fetched
from codedag_lint.analysis.arrays.keeping import Uses, uses
from codedag_lint.analysis.arrays.matching import Operation, enhancer_of
from codedag_lint.analysis.arrays.round_trips import follows_download
from codedag_lint.analysis.arrays.sizes import is_number
from codedag_lint.analysis.arrays.survey import survey
from codedag_lint.analysis.arrays.verdicts import Outcome, Verdict, verdict
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.origins import origins
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot

_MIGRATED = Verdict(Outcome.SAFE)
_IN_WORKERS = "only a dataset runs it, and a worker has no device. Do it after collation"
_ON_THE_TENSOR = "its input has just left a device. Do it on the tensor, before `.cpu()`"
_CAST = "numpy.ndarray.astype"
_FILLS = ("numpy.ones", "numpy.zeros", "numpy.full")


@dataclass(eq=False)
class Link:
    operation: Operation
    verdict: Verdict
    #: The links whose results it takes.
    sources: list["Link"]
    #: The links that take its result.
    successors: list["Link"] = field(default_factory=list)

    @cached_property
    def uses(self) -> Uses:
        return uses(self.operation)

    @property
    def neighbours(self) -> list["Link"]:
        """Those that give it an array, or take its result, as it is."""
        givers = [each for each in self.sources if each.gives_to(self)]
        return givers + [each for each in self.successors if self.gives_to(each)]

    def gives_to(self, other: "Link") -> bool:
        return any(taker.node is other.operation.node for taker in self.uses.takers)

    def can_keep(self, moving: Container[ast.AST]) -> bool:
        """Whether its result can stay on the device, once the `moving` nodes call `ops`."""
        return bool(self.uses.takers) and self.uses.exposure_without(moving) is None


@dataclass(frozen=True)
class Part:
    """The links of a chain that make one finding: of one rule, and with one outcome."""

    is_media: bool
    outcome: Outcome
    links: list[Link]

    @property
    def head(self) -> Link:
        return min(self.links, key=lambda link: trees.start(link.operation.node))

    @property
    def reason(self) -> str:
        return next((link.verdict.reason for link in self.links if link.verdict.reason), "")

    @property
    def refusal(self) -> str:
        """Why it gets no fix. In a worker, `ops` would only make arithmetic harder to read."""
        if self.outcome is Outcome.BY_HAND:
            return self.reason
        beside = [each for link in self.links for each in link.neighbours]
        moving = [each.operation for each in beside if each.verdict.outcome is Outcome.SAFE]
        if self.is_media or any(each.is_media or each.migrated for each in moving):
            return ""
        if is_only_fetched(self.head.operation.scope):
            return _IN_WORKERS
        first = [link.operation for link in self.links if set(link.sources).isdisjoint(self.links)]
        return _ON_THE_TENSOR if first and all(map(follows_download, first)) else ""


@dataclass(frozen=True)
class Chain:
    links: list[Link]

    def parts(self, wanted: Callable[[Link], bool]) -> list[Part]:
        """What is left to move. If a part's first link is not `wanted`, none of it is."""
        links = [link for link in self.links if not link.operation.migrated]
        while True:
            parts = _parts(self._worth_moving(links))
            dropped = [part for part in parts if not wanted(part.head)]
            if not dropped:
                return _parts(self._worth_moving([link for link in links if wanted(link)]))
            links = [link for link in links if not any(link in part.links for part in dropped)]

    def rest_of(self, part: Part, stuck: list[Link]) -> Part:
        """What of the part still pays, if these links of it stay as they are."""
        links = [each for each in self.links if not each.operation.migrated and each not in stuck]
        left = self._worth_moving(links)
        return replace(part, links=[link for link in part.links if link in left])

    def _worth_moving(self, links: list[Link]) -> list[Link]:
        while True:
            moving = {each.operation.node for each in links if each.verdict.outcome is Outcome.SAFE}
            left = [link for link in links if _pays(link, links, moving)]
            if len(left) == len(links):
                return links
            links = left


def _pays(link: Link, links: list[Link], moving: Container[ast.AST]) -> bool:
    """A follower pays only if its input is on the device, and a view only if it stays there.

    A creator pays only if its result stays there, and a cast if either is so. An unsafe fix waits
    for its takers to move.
    """
    operation = link.operation
    if operation.creates or _is_fill(operation):
        is_safe = link.verdict.outcome is Outcome.SAFE
        return link.can_keep(moving if is_safe else ())
    if operation.spec.source == _CAST:
        if link.can_keep(moving):
            return True
    elif not operation.spec.follower:
        return True
    if link.verdict.outcome is not Outcome.SAFE:
        return any(
            source in links and source.verdict.outcome is link.verdict.outcome
            for source in link.sources
            if source.operation.is_media == operation.is_media
        )
    spec = operation.spec
    is_view = spec.aliases and spec.dtype == "same" and spec.source.startswith("numpy.")
    if (is_view or spec.source.endswith(".transpose")) and not link.can_keep(moving):
        return False
    return any(
        (source.operation.migrated or source.operation.node in moving)
        and not source.operation.creates
        and source.can_keep(moving)
        and source.gives_to(link)
        for source in link.sources
    )


def _is_fill(operation: Operation) -> bool:
    """`np.ones(shape) * 255`, which is a creator in all but name."""
    arrays = [node for node, _ in operation.inputs if not is_number(node)]
    return isinstance(operation.node, ast.BinOp) and all(
        isinstance(each, ast.Call) and names.dotted(each.func, operation.scope).startswith(_FILLS)
        for each in arrays
    )


def _parts(links: list[Link]) -> list[Part]:
    groups: dict[tuple[bool, Outcome], list[Link]] = {}
    for link in links:
        groups.setdefault((link.operation.is_media, link.verdict.outcome), []).append(link)
    return [
        Part(*key, members)
        for key, members in groups.items()
        if key[1] is Outcome.SAFE or not all(each.operation.spec.follower for each in members)
    ]


def _links(operations: list[Operation]) -> dict[ast.AST, Link]:
    """A follower is judged only once something leads to it. Most never are."""
    links: dict[ast.AST, Link] = {}
    leading: set[Scope] = set()
    for each in sorted(operations, key=lambda each: each.spec.follower and not each.migrated):
        follows = each.spec.follower and not each.migrated
        if follows and each.scope.host not in leading:
            continue
        if follows and not (each.creates or any(_sources(each, links))):
            continue
        found = _MIGRATED if each.migrated else verdict(each)
        if found.outcome is not Outcome.STAYS:
            links[each.node] = Link(each, found, [])
            leading.add(each.scope.host)
    return {each.node: links[each.node] for each in operations if each.node in links}


@per_scope
def chains(module_scope: Scope) -> list[Chain]:
    links = _links(survey(module_scope))
    order = {link: index for index, link in enumerate(links.values())}
    groups = {link: [link] for link in order}
    for link in order:
        link.sources += _sources(link.operation, links)
        for source in link.sources:
            source.successors.append(link)
            small, large = sorted((groups[link], groups[source]), key=len)
            if small is not large:
                large += small
                groups.update(dict.fromkeys(small, large))
    distinct = {id(group): group for group in groups.values()}
    return [Chain(sorted(group, key=order.__getitem__)) for group in distinct.values()]


def _sources(operation: Operation, links: dict[ast.AST, Link]) -> Iterator[Link]:
    scope = operation.scope
    pending = [Spot(node, scope, (None,) * listed) for node, listed in operation.inputs]
    seen = set(pending)
    for spot in pending:
        if spot.node in links:
            yield links[spot.node]
        elif (enhancer := enhancer_of(spot.node)) and enhancer in links:
            yield links[enhancer]
        elif not isinstance(spot.node, ast.Call | ast.Attribute):
            new = [e for e in origins(spot).spots if e.scope.host is scope.host and e not in seen]
            seen.update(new)
            pending += new
