"""The migrator, and the short ways to make one."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, Self

from codedag_lint.catalog.opspec import OpSpec
from codedag_lint.catalog.plan import Plan, device_name, parse_plan, read_plan
from codedag_lint.catalog.transforms import Transform
from codedag_lint.catalog.user_specs import configured_specs
from codedag_lint.migration import transforming
from codedag_lint.migration.processors import ProcessorRegistry
from codedag_lint.migration.registry import DefaultStrategyRegistry
from codedag_lint.migration.resolving import Resolver
from codedag_lint.migration.routing import Services
from codedag_lint.migration.session import Session
from codedag_lint.migration.tally import add_counts
from codedag_lint.ops import _stats

#: The package's own `__init__` adds the analysis to these.
services = Services()


class OptimizerProtocol(Protocol):
    def get_migration_plan(self, partitions: Any, dag: Any, gpu_count: int) -> dict[str, Any]: ...


def _configured_registry() -> DefaultStrategyRegistry:
    registry = DefaultStrategyRegistry()
    registry.register_batch(configured_specs(Path.cwd()))
    return registry


def site_folders(plan_file: str | Path) -> list[Path]:
    """Where a plan's file names start from: the current folder, or else one above the plan."""
    return [Path.cwd(), *Path(plan_file).absolute().parents]


class PipelineMigrator:
    """Redirects the calls that a plan names, from `apply` to `restore` or within `with`.

    A mistake in the plan raises PlanError, before anything is patched.
    """

    def __init__(
        self,
        context_device_map: Mapping[str, str],
        registry: DefaultStrategyRegistry | None = None,
        processors: ProcessorRegistry | None = None,
        default_device: str = "cuda:0",
        gpu_count: int = 1,
    ) -> None:
        self._plan = parse_plan({"context_device_map": context_device_map, "gpu_count": gpu_count})
        self.default_device = device_name(default_device, "default_device")
        self.registry = _configured_registry() if registry is None else registry
        self.processors = ProcessorRegistry() if processors is None else processors
        self._folders = [Path.cwd()]
        self._session: Session | None = None
        self._transforms: tuple[Transform, ...] = ()
        self._applied: dict[str, int] = {}
        self._depth = 0
        self._sources: set[str] = set()
        #: The process's counts at the last `apply`, and at the `restore` after it.
        self._counts_before: dict[str, Any] = {}
        self._counts_after: dict[str, Any] = {}

    @property
    def context_device_map(self) -> dict[str, str]:
        return dict(self._plan.context_device_map)

    @property
    def gpu_count(self) -> int:
        return self._plan.gpu_count

    @classmethod
    def _of(cls, plan: Plan, default_device: str) -> Self:
        placements = plan.context_device_map
        migrator = cls(placements, default_device=default_device, gpu_count=plan.gpu_count)
        migrator._plan = plan
        return migrator

    @classmethod
    def from_json(cls, json_path: str | Path, default_device: str = "cuda:0") -> Self:
        migrator = cls._of(read_plan(json_path), default_device)
        migrator._folders = site_folders(json_path)
        return migrator

    @classmethod
    def from_plan(cls, plan: Mapping[str, Any], default_device: str = "cuda:0") -> Self:
        return cls._of(parse_plan(plan), default_device)

    @classmethod
    def from_optimizer(
        cls,
        optimizer: OptimizerProtocol,
        partitions: Any = None,
        dag: Any = None,
        gpu_count: int = 1,
        default_device: str = "cuda:0",
    ) -> Self:
        plan = optimizer.get_migration_plan(partitions, dag, gpu_count)
        if isinstance(plan, Mapping):
            plan = {"gpu_count": gpu_count, **plan}
        return cls.from_plan(plan, default_device)

    def apply(self) -> dict[str, int]:
        """Counts the functions. `failed` is 0, because a failure raises and patches nothing."""
        if self._session is None:
            resolver = Resolver(self.registry, self.default_device, self._folders, self.processors)
            resolved = resolver.resolve(self._plan)
            for message in resolved.warnings():
                warnings.warn(f"codedag: {message}", RuntimeWarning, stacklevel=2)
            self._sources = {placement.source for placement in resolved.placements}
            self._counts_before = self._counts_after = _stats.snapshot()
            session = Session(resolved.placements, services)
            session.start()
            self._session, self._transforms = session, resolved.transforms
            transforming.start(self._transforms)
            skipped = len(resolved.skipped)
            self._applied = {"patched": len(self._sources), "failed": 0, "skipped": skipped}
        return dict(self._applied)

    def restore(self) -> int:
        """The number of functions that it has restored: 0 if it was not applied."""
        session, self._session = self._session, None
        if session is None:
            return 0
        session.stop()
        transforming.stop(self._transforms)
        self._counts_after = _stats.snapshot()
        return self._applied["patched"]

    def is_applied(self) -> bool:
        return self._session is not None

    def get_stats(self) -> dict[str, Any]:
        return {
            "is_applied": self.is_applied(),
            "context_mappings": len(self._plan.context_device_map),
            "registry_stats": self.registry.stats(),
            "gpu_count": self.gpu_count,
            "default_device": self.default_device,
        }

    def get_call_counts(self) -> dict[str, Any]:
        """Where its functions ran in this process since the last `apply`, and why."""
        counts: dict[str, Any] = {}
        add_counts(counts, _stats.snapshot() if self.is_applied() else self._counts_after)
        add_counts(counts, self._counts_before, -1)
        return {
            source: row
            for source, row in counts.items()
            if source in self._sources and row["device"] + row["original"] > 0
        }

    def __enter__(self) -> Self:
        self.apply()
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self.restore()


def migrate_from_json(json_path: str | Path, default_device: str = "cuda:0") -> PipelineMigrator:
    """A migrator that is applied already."""
    migrator = PipelineMigrator.from_json(json_path, default_device)
    migrator.apply()
    return migrator


def create_custom_migrator(
    function_device_map: Mapping[str, str],
    additional_specs: list[OpSpec] | None = None,
    default_device: str = "cuda:0",
) -> PipelineMigrator:
    """A migrator that is not applied yet."""
    migrator = PipelineMigrator(function_device_map, default_device=default_device)
    migrator.registry.register_batch(additional_specs or ())
    return migrator


def list_supported_functions() -> dict[str, list[str]]:
    """Every function that a plan can name, by library. `apply` skips those that cannot move."""
    libraries: dict[str, list[str]] = {}
    for source in _configured_registry().all_sources():
        libraries.setdefault(source.partition(".")[0], []).append(source)
    return libraries
