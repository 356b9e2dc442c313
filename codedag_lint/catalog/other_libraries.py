"""Libraries that offer torch.distributed's functions as their own, or communicate out of sight."""

import tomllib
from functools import cache
from typing import Any

from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.distributed import ROOT, Answer, Basis, lookup


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((rule_book() / "distributed" / "others.toml").read_text(encoding="utf-8"))


def by_mirror(name: str) -> Answer | None:
    """The answer of the torch function that this one stands for, which is its evidence."""
    owner, _, last = name.rpartition(".")
    for module, row in _table()["mirrors"].items():
        if owner == module or owner in row["spellings"]:
            api = lookup(f"{ROOT}.{row['renamed'].get(last, last)}")
            if api and api.form in ("function", "class"):
                evidence = (api.name,)
                return Answer(f"{module}.{last}", api.kind, Basis.TABLE, evidence, api.communicates)
    return None


def in_torch(name: str) -> str:
    """The function of torch that a mirror's stands for. Any other name stays as it is."""
    answer = by_mirror(name)
    return answer.evidence[0] if answer else name


@cache
def unlisted(name: str) -> str:
    """The library or class that a name belongs to, if it communicates out of sight."""
    return next((e for e in _table()["unlisted"] if f"{name}.".startswith(f"{e}.")), "")
