"""Chooses the calls of a plan. Each uploads and downloads, so each has to pay by itself."""

import ast
from collections.abc import Iterable, Iterator

from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope
from codedag_lint.planning.choices import Choice, Judge, Move
from codedag_lint.planning.prices import total
from codedag_lint.planning.sites import Site, operation_named
from codedag_lint.tracing.trace import Stage

_VIEW = "it gains only on an array that is on the device already"


def choose_calls(sites: list[Site], judge: Judge) -> Choice:
    choice = Choice()
    for group in _sharing_lines(sites):
        for calls in _by_path(group):
            reasons = {site: _obstacle(site, stages, judge) for site, stages in calls.items()}
            if any(reasons.values()) or not _can_be_told_apart(group):
                shares = f"a plan cannot tell it from another `{group[0].name}` on its line"
                for site in (each for each in group if calls[each]):
                    choice.refuse([site], reasons[site] or shares)
                continue
            move = _move(calls, judge)
            if judge.pays(move):
                choice.moves.append(move)
            else:
                choice.refuse(group, judge.too_slow(move.before, move.after, move.calls))
    judge.drop_trifles(choice)
    return choice


def _by_path(group: list[Site]) -> Iterable[dict[Site, list[Stage]]]:
    found: dict[tuple[str, ...], dict[Site, list[Stage]]] = {}
    for site in group:
        for stage in site.stages:
            found.setdefault(stage.path, {each: [] for each in group})[site].append(stage)
    return found.values()


def _obstacle(site: Site, stages: list[Stage], judge: Judge) -> str:
    if not stages:
        return "it did not run on this call path"
    reason = judge.obstacle(site, stages, site.no_plan)
    if reason or all(judge.prices.replay(site, stage).takes_host for stage in stages):
        return reason
    return _VIEW


def _move(calls: dict[Site, list[Stage]], judge: Judge) -> Move:
    pairs = [(site, stage) for site, stages in calls.items() for stage in judge.reached(stages)]
    price = total([judge.prices.of(*pair) for pair in pairs])
    figures = price.host, price.alone, price.one_off, price.input_bytes, price.output_bytes
    return Move(list(calls), [stage for _, stage in pairs], price.calls, *figures)


def _sharing_lines(sites: list[Site]) -> list[list[Site]]:
    """A plan knows a call by its function and its line, so such calls move together."""
    groups: list[list[Site]] = []
    latest: dict[object, list[Site]] = {}
    for site in sites:
        group = latest.get((site.path, site.name))
        if group is None or site.row > max(each.end_row for each in group):
            group = latest[site.path, site.name] = []
            groups.append(group)
        group.append(site)
    return groups


def _can_be_told_apart(group: list[Site]) -> bool:
    """Whether one setting suits every call on the group's lines, traced or not."""
    flags = {site.flag for site in group}
    first, last = group[0].row, max(site.end_row for site in group)
    written = sum(row <= last and first <= end for row, end in neighbours(group[0]))
    return written <= len(group) and (len(flags) == 1 or "approximate" not in flags)


def _frame_scopes(scope: Scope) -> Iterator[Scope]:
    """A function, and the lambdas and comprehensions in it, which a call path may leave out."""
    yield scope
    for node, child in scope.children.items():
        if child.is_comprehension or isinstance(node, ast.Lambda):
            yield from _frame_scopes(child)


@per_scope
def _calls_by_name(_scope: Scope) -> dict[str, list[tuple[int, int]]]:
    """`neighbours` fills it."""
    return {}


def neighbours(site: Site) -> list[tuple[int, int]]:
    """The first and last rows of each call in the source that the site's key can match."""
    scope = site.scope
    while scope and scope.parent and (scope.is_comprehension or isinstance(scope.node, ast.Lambda)):
        scope = scope.parent
    known = _calls_by_name(scope) if scope else {site.name: []}
    if scope and site.name not in known:
        known[site.name] = [
            (call.lineno, call.end_lineno or call.lineno)
            for each in _frame_scopes(scope)
            for call in each.nodes(ast.Call)
            if (found := operation_named(site.name, call, each)) and not found.migrated
        ]
    return known[site.name]
