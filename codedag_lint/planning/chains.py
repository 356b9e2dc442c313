"""Chooses the sites of a patch by a minimum cut. A chain uploads and downloads only at its ends."""

import ast
import math
from collections import defaultdict

import networkx as nx

from codedag_lint.optimizer.placement import Datum, Task, place
from codedag_lint.planning.choices import MARGIN, Choice, Judge, Move
from codedag_lint.planning.prices import Price, total
from codedag_lint.planning.sites import Site

_NO_SOURCE = "it gains only on an array that is on the device already"
_NO_TAKER = "a new array is worth making there only if it stays there"
#: Charged to each site, so that one with no gain of its own moves only to join a chain.
_TIE_SECONDS = 5e-6


class _Graph:
    """The sites that can move, and the results that can stay on the device between them."""

    def __init__(self, sites: list[Site], judge: Judge) -> None:
        self.sites, self._judge = sites, judge
        self._index = {site: number for number, site in enumerate(sites)}
        self.prices: dict[Site, Price] = {}
        self.takes_host: dict[Site, bool] = {}
        for site in sites:
            stages = judge.reached(site.stages)
            self.prices[site] = total([judge.prices.of(site, stage) for stage in stages])
            self.takes_host[site] = all(judge.prices.replay(site, e).takes_host for e in stages)
        #: Only the static analysis says where a result can go.
        self.takers: dict[Site, list[Site]] = {}
        at: dict[ast.AST, Site] = {e.operation.node: site for site in sites for e in site.links}
        for site in sites:
            if site.links[0].can_keep(at):
                nodes = [taker.node for taker in site.links[0].uses.takers]
                self.takers[site] = list(dict.fromkeys(at[node] for node in nodes if node in at))
        self._shares = self._traced_shares()

    def _traced_shares(self) -> defaultdict[Site, dict[Site, float]]:
        """For each taker, the share of its input that came from each source."""
        owner = {stage.id: site for site in self.sites for stage in site.stages}
        read = {site: max(sum(e.input_bytes for e in site.stages), 1) for site in self.sites}
        shares: defaultdict[Site, dict[Site, float]] = defaultdict(dict)
        for flow in self._judge.trace.flows:
            source, taker = owner.get(flow.producer), owner.get(flow.consumer)
            if source and taker and taker in self.takers.get(source, ()):
                shares[taker][source] = shares[taker].get(source, 0) + flow.bytes / read[taker]
        return shares

    def kept(self, moving: set[Site]) -> set[Site]:
        return {e for e in moving if e in self.takers and moving.issuperset(self.takers[e])}

    def _uploaded(self, site: Site, kept: set[Site]) -> float:
        """The share of its input that comes from the host."""
        return max(1 - sum(share for each, share in self._shares[site].items() if each in kept), 0)

    def cut(self) -> set[Site]:
        index = self._index
        tasks, data, keepers = [], [], set(self.takers)
        for site, price in self.prices.items():
            copies = price.upload * self._uploaded(site, keepers)
            copies += 0 if site in keepers else price.download
            tasks.append(
                Task(price.host, (price.kernel + copies) * MARGIN + _TIE_SECONDS * price.calls)
            )
        for site, takers in self.takers.items():
            upload = sum(self.prices[e].upload * self._shares[e].get(site, 0) for e in takers)
            if not all(self.takes_host[each] for each in takers):
                upload = math.inf
            download = math.inf if _creates(site) else self.prices[site].download
            consumers = tuple(index[each] for each in takers)
            data.append(Datum(index[site], consumers, upload * MARGIN, download * MARGIN))
        return {site for site, moved in zip(self.sites, place(tasks, data), strict=True) if moved}

    def idle(self, moving: set[Site]) -> dict[Site, str]:
        """The sites at which `ops` would run the original, each with the reason."""
        kept = self.kept(moving)
        fed = {taker for site in kept if not _creates(site) for taker in self.takers[site]}
        idle = {site: _NO_SOURCE for site in moving - fed if not self.takes_host[site]}
        return idle | {site: _NO_TAKER for site in moving - kept if _creates(site)}

    def moves(self, moving: set[Site]) -> list[Move]:
        """Priced as they run: a result is kept only if all its takers move."""
        kept, joined = self.kept(moving), nx.Graph()
        joined.add_nodes_from(site for site in self.sites if site in moving)
        joined.add_edges_from((site, taker) for site in kept for taker in self.takers[site])
        parts = nx.connected_components(joined)
        return [self._move(sorted(part, key=self._index.__getitem__), kept) for part in parts]

    def _move(self, sites: list[Site], kept: set[Site]) -> Move:
        whole = total([self.prices[site] for site in sites])
        stages = [stage for site in sites for stage in self._judge.reached(site.stages)]
        move = Move(sites, stages, whole.calls, whole.host, whole.kernel, whole.one_off, 0, 0)
        for site in sites:
            price, up, down = self.prices[site], self._uploaded(site, kept), site not in kept
            move.after += price.upload * up + price.download * down
            move.uploaded += price.input_bytes * up
            move.downloaded += price.output_bytes * down
        return move


def _creates(site: Site) -> bool:
    return site.links[0].operation.creates


def choose_chains(sites: list[Site], judge: Judge) -> Choice:
    choice = Choice()
    for site in sites:
        if reason := judge.obstacle(site, site.stages, site.no_patch):
            choice.refuse([site], reason)
    graph = _Graph([site for site in sites if site not in choice.reasons], judge)
    moving = set(graph.sites) if judge.place_all else graph.cut()
    while idle := graph.idle(moving):
        choice.reasons |= idle
        moving -= idle.keys()
    choice.moves = [move for move in graph.moves(moving) if judge.pays(move)]
    judge.drop_trifles(choice)
    moved = choice.sites
    for site, price in graph.prices.items():
        if site not in moved:
            slow = judge.too_slow(price.host, price.alone, price.calls)
            reason = _NO_TAKER if _creates(site) else slow if graph.takes_host[site] else _NO_SOURCE
            choice.refuse([site], reason)
    return choice
