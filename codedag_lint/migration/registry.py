"""The operations that a plan can name."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any

from codedag_lint.catalog.operations import all_operations
from codedag_lint.catalog.opspec import OpSpec, StrategyType
from codedag_lint.catalog.user_specs import check_form


def _copied(spec: OpSpec) -> OpSpec:
    mutable: dict[str, Any] = {k: copy(v) for k, v in vars(spec).items() if type(v) in (dict, list)}
    return replace(spec, **mutable)


class DefaultStrategyRegistry:
    """Starts with its own copy of every built-in OpSpec."""

    def __init__(self) -> None:
        self._specs = {source: _copied(spec) for source, spec in all_operations().items()}

    def register(self, spec: OpSpec) -> None:
        """Replaces any spec of the same source. Raises PlanError."""
        self.register_batch([spec])

    def register_batch(self, specs: Iterable[OpSpec]) -> None:
        """Registers all of them or none. Raises PlanError."""
        specs = list(specs)
        for spec in specs:
            check_form(spec)
        self._specs.update((spec.source, spec) for spec in specs)

    def get(self, func_path: str) -> OpSpec | None:
        """The function's own spec, or else the wildcard of its module."""
        module, _, name = func_path.rpartition(".")
        wildcard = None if name.startswith("_") else self._specs.get(f"{module}.*")
        return self._specs.get(func_path, wildcard)

    def all_sources(self) -> list[str]:
        return sorted(self._specs)

    def get_by_priority(self, max_priority: int = 3) -> list[OpSpec]:
        """The most important, those of priority 0, come first."""
        specs = [spec for spec in self._specs.values() if spec.priority <= max_priority]
        return sorted(specs, key=lambda spec: (spec.priority, spec.source))

    def get_by_strategy(self, strategy: StrategyType) -> list[OpSpec]:
        return [spec for spec in self.get_by_priority() if spec.strategy is strategy]

    def stats(self) -> dict[str, Any]:
        specs = self.get_by_priority()
        return {
            "total": len(specs),
            "by_strategy": dict(Counter(spec.strategy.value for spec in specs)),
            "by_priority": dict(Counter(spec.priority for spec in specs)),
            "by_library": dict(Counter(spec.source.partition(".")[0] for spec in specs)),
        }
