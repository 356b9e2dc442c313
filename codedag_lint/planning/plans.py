"""Writes chosen calls down as a plan, whose keys catch those calls and no others."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path

from codedag_lint.catalog import plan
from codedag_lint.catalog.plan import ARROW, source_hash, split_key
from codedag_lint.optimizer.devices import OBJECT_CALL
from codedag_lint.planning.calls import neighbours
from codedag_lint.planning.choices import Move
from codedag_lint.planning.sites import Site
from codedag_lint.planning.sources import lines_of
from codedag_lint.reporting.report import shown_path
from codedag_lint.tracing.trace import Stage

_OFF = "off"
_NAME = re.compile(r"[\w.<>]+")
_OPTIONAL = ("<lambda>", "<genexpr>")
_INDEXED = 4


def key_of(stage: Stage) -> str:
    """Without the script's top level, so that it also holds where `main` is imported and called."""
    callers = [*takewhile(_NAME.fullmatch, reversed(stage.path))][::-1]
    while callers[:1] == ["<module>"] and len(callers) > 1:
        del callers[0]
    return ARROW.join([*callers, stage.name.removesuffix(OBJECT_CALL)])


def _named(path: tuple[str, ...]) -> list[str]:
    return [name for name in path if not name.endswith(_OPTIONAL)]


def _ending(path: tuple[str, ...]) -> tuple[str, ...]:
    """The bare names of the innermost callers."""
    return tuple(name.rpartition(".")[2] for name in _named(path)[-_INDEXED:])


def _by_ending(sites: list[Site]) -> defaultdict[object, list[tuple[Site, Stage]]]:
    """The stages that a key may catch, by its function and the `_ending` of its callers."""
    found = defaultdict[object, list[tuple[Site, Stage]]](list)
    for site in sites:
        for stage in site.stages:
            function, ending = stage.name.removesuffix(OBJECT_CALL), _ending(stage.path)
            for start in range(len(ending) + 1):
                found[function, ending[start:]].append((site, stage))
    return found


def _catches(callers: tuple[str, ...], stage: Stage) -> bool:
    """It may err towards yes."""
    wanted, path = _named(callers), _named(stage.path)
    pairs = zip(reversed(wanted), reversed(path), strict=False)
    ends_so = all(name == each or name.endswith(f".{each}") for each, name in pairs)
    return len(wanted) <= len(path) and ends_so


def entries(moves: list[Move], sites: list[Site]) -> tuple[dict[str, str], list[plan.Site]]:
    """A plan's `context_device_map` and `sites`."""
    lines = cache(lines_of)

    def entry(key: str, path: Path, row: int, end: int, **settings: object) -> plan.Site:
        digest = source_hash(lines(path)[row - 1 : end])
        return plan.Site(key, shown_path(path, Path.cwd()), row, digest, end, **settings)  # type: ignore[arg-type]

    by_key: dict[str, list[Move]] = {}
    for move in moves:
        by_key.setdefault(key_of(move.stages[0]), []).append(move)
    devices = {key: members[0].device for key, members in by_key.items()}
    written: dict[plan.Site, None] = {}
    by_ending = _by_ending(sites)
    for key, members in by_key.items():
        taken: set[tuple[Path, int]] = set()
        for move in members:
            flags = {site.flag for site in move.sites}
            path, row, end = move.sites[0].path, move.sites[0].row, _last_row(move)
            taken.update((path, each) for each in range(row, end + 1))
            settings = {"exact": "exact" in flags, "approximate": "approximate" in flags}
            device = "" if move.device == devices[key] else move.device
            written[entry(key, path, row, end, device=device, **settings)] = None
        callers, function = split_key(key)
        candidates = by_ending[function, _ending(callers)]
        caught = [(site, stage) for site, stage in candidates if _catches(callers, stage)]
        for site, stage in caught:
            if (site.path, site.row) in taken:  # The same line, on a path that was not chosen.
                devices.setdefault(key_of(stage), _OFF)
        for path, row, end in sorted(_others([site for site, _ in caught], members)):
            if (path, row) not in taken:
                written[entry(key, path, row, end, device=_OFF)] = None
    return devices, list(written)


def _last_row(move: Move) -> int:
    return max(site.end_row for site in move.sites)


def _others(traced: list[Site], moves: list[Move]) -> Iterator[tuple[Path, int, int]]:
    yield from ((site.path, site.row, site.end_row) for site in traced)
    for site in {move.sites[0].scope: move.sites[0] for move in moves}.values():
        yield from ((site.path, *rows) for rows in neighbours(site))
