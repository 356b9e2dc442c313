"""Checks a plan against the registries and this machine, and works out its placements."""

import inspect
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from codedag_lint.catalog.errors import PlanError, nearest
from codedag_lint.catalog.opspec import OpSpec, StrategyType
from codedag_lint.catalog.plan import ARROW, DEFAULT, Plan, located, split_key
from codedag_lint.catalog.transforms import Transform
from codedag_lint.catalog.user_specs import check_form, check_steps, is_built_in
from codedag_lint.devices.extras import how_to_install
from codedag_lint.migration import transforming
from codedag_lint.migration.custom import find_step
from codedag_lint.migration.dispatchers import BuiltInDispatcher, DispatcherRegistry
from codedag_lint.migration.importing import load, slot_of
from codedag_lint.migration.placement import Context, Placement
from codedag_lint.migration.registry import DefaultStrategyRegistry
from codedag_lint.ops import _devices
from codedag_lint.tracing.user_code import is_user_file

_UNPATCHABLE = "Python cannot patch operators, C types or their methods"
#: The rows of that kind, which are known without an import.
_BUILT_INTO_C = re.compile(r"operator\..*|numpy\.(ndarray\..*|bool_?|(u?int|float|complex)\d+)")


@dataclass
class Resolved:
    placements: list[Placement] = field(default_factory=list)
    #: The functions that are not patched, each with the reason.
    skipped: dict[str, str] = field(default_factory=dict)
    absent: frozenset[str] = frozenset()
    #: With real paths.
    transforms: tuple[Transform, ...] = ()

    def warnings(self) -> list[str]:
        found = []
        if self.absent and not os.environ.get("CODEDAG_DEVICE"):
            devices = ", ".join(sorted(self.absent))
            found.append(f"This machine has no {devices}, so the original functions run there.")
        if fixed := [name for name, reason in self.skipped.items() if reason == _UNPATCHABLE]:
            found.append(f"{_UNPATCHABLE}, so these stay as they are: {', '.join(fixed)}.")
        for late in transforming.too_late(self.transforms):
            found.append(f"{late.filename} is imported already, too late for its `{late.name}`.")
        return found


def _is_absent(device: str) -> bool:
    """Only where that is known without starting a driver. `ops` finds out the rest."""
    kind = device.partition(":")[0]
    if not {"cuda": not _devices._may_have_driver(), "mps": sys.platform != "darwin"}.get(kind):
        return False
    try:
        sys.modules["torch"].empty(1, device=sys.modules["torch"].device(device))
    except Exception:
        return True
    return False


def members(wildcard: str) -> list[str]:
    """A module's public functions, and its classes whose objects are called. Raises PlanError."""
    name = wildcard.removesuffix(".*")
    module, library = load(name), name.partition(".")[0]

    def is_member(value: Any) -> bool:
        home = getattr(value, "__module__", None) or ""
        if isinstance(value, type):
            return home.startswith(name) and any("__call__" in vars(c) for c in value.__mro__)
        if not inspect.isroutine(value) or value.__name__.startswith("_"):
            return False
        return home.startswith(name) or (inspect.isbuiltin(value) and home.startswith(library))

    public = (each for each in dir(module) if not each.startswith("_"))
    return [f"{name}.{each}" for each in public if is_member(getattr(module, each, None))]


@dataclass
class Resolver:
    registry: DefaultStrategyRegistry
    default_device: str
    #: Where the files of the plan's sites are looked for.
    folders: Sequence[Path]
    processors: Any = None
    #: The program has not started. Nothing of its own is imported, and a library only if need be.
    early: bool = False

    def resolve(self, plan: Plan) -> Resolved:
        """Raises PlanError."""
        contexts: dict[str, dict[tuple[str, ...], Context]] = {}
        keys: dict[str, str] = {}
        # A function's own key replaces a wildcard's.
        for key in sorted(plan.context_device_map, key=lambda key: not key.endswith("*")):
            context = self._context(plan, key)
            for source in self._sources(key):
                contexts.setdefault(source, {})[context.callers] = context
                keys[source] = key
        everywhere = [each for table in contexts.values() for each in table.values()]
        devices = {device for context in everywhere for device in context.devices}
        resolved = Resolved(absent=frozenset(filter(_is_absent, devices)))
        resolved.transforms = transforming.checked(plan.transforms, self.folders)
        for source, table in contexts.items():
            ordered = sorted(table.values(), key=_specificity, reverse=True)
            placement = self._placement(source, tuple(ordered), resolved.absent)
            try:
                reason = self._check(placement)
            except PlanError as error:
                raise PlanError(f"Cannot migrate `{keys[source]}`: {error}") from None
            if reason:
                resolved.skipped[source] = reason
            else:
                resolved.placements.append(placement)
        return resolved

    def _context(self, plan: Plan, key: str) -> Context:
        def real(device: str) -> str:
            return self.default_device if device == DEFAULT else device

        device = real(plan.context_device_map[key])
        sites = [located(site, self.folders) for site in plan.sites if site.key == key]
        sites = [replace(site, device=real(site.device) or device) for site in sites]
        return Context(split_key(key)[0], device, tuple(sorted(sites, key=lambda s: len(s.rows))))

    def _sources(self, key: str) -> list[str]:
        function = split_key(key)[1].removesuffix(".__call__")
        spec = self.registry.get(function)
        choices = [*self.registry.all_sources(), *DispatcherRegistry.all_dispatchers()]
        if spec and spec.source.endswith(".*"):
            try:
                choices = members(spec.source)
            except PlanError as error:
                raise PlanError(f"Cannot migrate `{key}`: {error}") from None
            if function == spec.source:
                return choices
        if function not in choices:
            where = "" if ARROW not in key else f" in `{key}`"
            hint = nearest(function, choices) or " `codedag-lint --list-ops` lists the functions."
            raise PlanError(f"Unknown function `{function}`{where}.{hint}")
        return [function]

    def _placement(
        self, source: str, contexts: tuple[Context, ...], absent: frozenset[str]
    ) -> Placement:
        spec, dispatcher = self.registry.get(source), DispatcherRegistry.get(source)
        built_in = spec is not None and is_built_in(spec)
        if type(dispatcher) is BuiltInDispatcher:
            dispatcher = None
        if spec is None or (dispatcher and built_in):
            spec = OpSpec(source, fallback_condition=spec.fallback_condition if spec else None)
            built_in = False
        return Placement(source, contexts, spec, built_in, absent, dispatcher, self.processors)

    def _check(self, placement: Placement) -> str:
        """Why the function is skipped, if it is. Raises PlanError."""
        source, spec = placement.source, placement.spec
        if not spec.migratable:
            return f"not migratable: {spec.notes}" if spec.notes else "not migratable"
        if _BUILT_INTO_C.fullmatch(source):
            return _UNPATCHABLE
        if not placement.built_in:
            self._check_own(placement)
        if self.early and placement.built_in:
            library = source.partition(".")[0]
            if find_spec(library) is None:
                raise PlanError(f"`{library}` is not installed.{how_to_install(library)}")
        elif self._may_import(source):
            slot = slot_of(source)
            if slot.is_fixed:
                return _UNPATCHABLE
            if spec.strategy is StrategyType.PIPELINE_OP and not isinstance(slot.original, type):
                raise PlanError("The source of a PipelineOp must be a class.")
        for name in (
            spec.fallback_condition,
            not placement.built_in and spec.target_func and spec.target,
        ):
            if isinstance(name, str) and name and self._may_import(name):
                slot_of(name)
        return ""

    def _check_own(self, placement: Placement) -> None:
        spec = placement.spec
        check_form(spec)
        check_steps(spec, lambda key, name: find_step(self.processors, key, name) is not None)
        replaces = spec.strategy in (StrategyType.STANDARD_OP, StrategyType.FACTORY_OP)
        if replaces and not (spec.target_func or placement.dispatcher):
            raise PlanError("Its OpSpec needs `target_lib` and `target_func`, or a dispatcher.")

    def _may_import(self, name: str) -> bool:
        if not self.early:
            return True
        library = name.partition(".")[0]
        found = None if library == "__main__" else find_spec(library)
        return bool(found and found.origin and not is_user_file(found.origin))


def _specificity(context: Context) -> tuple[int, int]:
    return len(context.callers), sum(name.count(".") for name in context.callers)
