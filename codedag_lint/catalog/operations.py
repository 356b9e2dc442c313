"""Loads the operation tables."""

import tomllib
from functools import cache
from typing import Any

from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.opspec import OpSpec, Parity, StrategyType, Variant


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
    return OpSpec(source, **fields)


@cache
def operations() -> dict[str, OpSpec]:
    """Every known function, by its dotted name."""
    specs = {}
    for table in sorted((rule_book() / "ops").glob("*.toml")):
        for group in tomllib.loads(table.read_text(encoding="utf-8"))["op"]:
            names = group.pop("source")
            for source in [names] if isinstance(names, str) else names:
                specs[source] = _spec(source, group)
    return specs


@cache
def kernels() -> dict[str, OpSpec]:
    """The functions that have a kernel, by the kernel's dotted name under `ops`."""
    return {spec.kernel: spec for spec in operations().values() if spec.kernel}
