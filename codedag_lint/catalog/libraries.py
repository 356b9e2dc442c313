"""What libraries do behind a call. `rules/distributed/libraries/README.md` explains the tables."""

import tomllib
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from codedag_lint.catalog.book import rule_book

ROLES = (
    "collective", "barrier", "global-rank", "local-rank", "node-rank", "world-size", "main",
    "local-main", "last", "only-main", "only-local-main", "first", "local-first", "join", "no-sync",
)  # fmt: skip


class Behaviour(NamedTuple):
    role: str = ""
    gives: str = ""
    marks: bool = False
    only_if: str = ""
    unless: str = ""
    unless_off: str = ""
    #: The keywords of this row that may be given by position, each with its index.
    positions: tuple[tuple[str, int], ...] = ()
    #: Each keyword, with the members whose role it can turn off.
    off: tuple[tuple[str, tuple[str, ...]], ...] = ()
    when: str = ""
    backward: bool = False


class Libraries(NamedTuple):
    names: dict[str, Behaviour]
    prefixes: dict[str, Behaviour]
    types: dict[str, dict[str, Behaviour]]
    #: The first parts of all the names.
    packages: frozenset[str]


def _behaviour(row: str | Mapping[str, Any]) -> Behaviour:
    fields: dict[str, Any] = {"role": row} if isinstance(row, str) else dict(row)
    fields["only_if"] = fields.pop("if", "")
    fields["off"] = tuple((key, tuple(each)) for key, each in fields.get("off", {}).items())
    fields["positions"] = tuple(fields.get("positions", {}).items())
    return Behaviour(**fields)


@cache
def libraries() -> Libraries:
    names: dict[str, Behaviour] = {}
    types: dict[str, dict[str, Behaviour]] = {}
    for path in sorted((rule_book() / "distributed" / "libraries").glob("*.toml")):
        table = tomllib.loads(path.read_text(encoding="utf-8"))
        names |= {name: _behaviour(row) for name, row in table.get("names", {}).items()}
        for name, members in table.get("types", {}).items():
            types[name] = {member: _behaviour(row) for member, row in members.items()}
    prefixes = {name[:-1]: names[name] for name in sorted(names, reverse=True) if name[-1] == "*"}
    return Libraries(names, prefixes, types, frozenset(name.partition(".")[0] for name in names))


@cache
def behaviour_of(name: str) -> Behaviour | None:
    """Of the rows that end in `*`, the longest wins."""
    known = libraries()
    if name in known.names:
        return known.names[name]
    return next((row for prefix, row in known.prefixes.items() if name.startswith(prefix)), None)
