"""Loads the operation tables."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.opspec import OpSpec, Parity, StrategyType, Variant

#: Its functions are torch's already. Plans can name them, and linting leaves them alone.
_TORCH_TABLE = "torch.toml"


def _variant(row: dict[str, Any]) -> Variant:
    return Variant(
        modes=tuple(row.get("modes", ())),
        integer=Parity(row.get("integer", "none")),
        floating=Parity(row.get("float", "none")),
        tolerance=row.get("tolerance", ""),
    )


def _spec(source: str, row: dict[str, Any]) -> OpSpec:
    fields = dict(row)
    fields["strategy"] = StrategyType(row.get("strategy", "StandardOp"))
    fields["variants"] = tuple(map(_variant, row.get("variants", ())))
    for key in ("parameters", "inputs"):
        fields[key] = tuple(row.get(key, ()))
    fields["kernel"] = row.get("kernel", "").replace("*", source.rpartition(".")[2])
    fields.setdefault("priority", _priority(row))
    return OpSpec(source, **fields)


def _priority(row: dict[str, Any]) -> int:
    if row.get("kernel"):
        return 1 if row.get("follower") else 0
    return 3 if row.get("strategy") == StrategyType.NON_MIGRATABLE.value else 2


def _load(tables: Iterable[Path]) -> dict[str, OpSpec]:
    specs = {}
    for table in sorted(tables):
        for group in tomllib.loads(table.read_text(encoding="utf-8"))["op"]:
            names = group.pop("source")
            for source in [names] if isinstance(names, str) else names:
                specs[source] = _spec(source, group)
    return specs


@cache
def operations() -> dict[str, OpSpec]:
    """Every function that linting knows, by its dotted name."""
    tables = (rule_book() / "ops").glob("*.toml")
    return _load(table for table in tables if table.name != _TORCH_TABLE)


@cache
def all_operations() -> dict[str, OpSpec]:
    """Those and torch's own, whose names may end in `.*`."""
    return _load([rule_book() / "ops" / _TORCH_TABLE]) | operations()


@cache
def kernels() -> dict[str, OpSpec]:
    """The functions that have a kernel, by the kernel's dotted name under `ops`."""
    return {spec.kernel: spec for spec in operations().values() if spec.kernel}
