"""Chooses, for each call of a patched function, how it runs."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from codedag_lint.migration.built_in import built_in_runner, staying
from codedag_lint.migration.patching import Slot
from codedag_lint.migration.placement import Context, Placement, Setting
from codedag_lint.migration.redirect import Leg, Runner, unwrapped
from codedag_lint.migration.tally import Tally
from codedag_lint.ops import _devices, _reasons

_real_path = cache(os.path.realpath)

#: Set by `--verify`, for every migrator of the process. It replaces the leg of a file and a row.
observer: Callable[[Leg, Setting, str, int], Leg] | None = None


class Services(NamedTuple):
    """What the layers above add to a migration."""

    tally: Tally | None = None
    #: For a function, a file and a row: whether a float result is then rounded or compared.
    rounded: Callable[[str, str, int], bool] | None = None


class Router:
    def __init__(self, placement: Placement, slot: Slot, services: Services, original: Any) -> None:
        self._placement = placement
        self._slot = slot
        self._services = services
        self._original = original
        self._runner = cache(self._make_runner)

    def route(self, filename: str, row: int) -> list[Leg]:
        source, legs = self._placement.source, []
        for context in self._placement.contexts:
            setting = self._setting(context, filename, row)
            # A site that pins its call has been found wrong, whatever device is asked for.
            is_pinned = setting.device == "off" != context.device
            device = "off" if is_pinned else _devices.setting(setting.device)
            refusal = self._refusal(device)
            runner, tally = self._runner(setting), self._services.tally
            leg = Leg(source, self._original, context.callers, runner, device, refusal, tally)
            legs.append(observer(leg, setting, _real_path(filename), row) if observer else leg)
        return legs

    def _refusal(self, device: str) -> str | None:
        if device in self._placement.absent:
            return _reasons.BAD_DEVICE
        return _devices.quick_refusal(device)

    def _setting(self, context: Context, filename: str, row: int) -> Setting:
        for site in context.sites:
            if row in site.rows and site.filename == _real_path(filename):
                return Setting(site.device, site.exact, site.approximate)
        placement, rounded = self._placement, self._services.rounded
        if not (rounded and placement.close) or self._refusal(_devices.setting(context.device)):
            return Setting(context.device)
        return Setting(context.device, rounded(placement.source, _real_path(filename), row))

    def _make_runner(self, setting: Setting) -> Runner:
        placement, original = self._placement, self._original
        source, condition = placement.source, placement.spec.fallback_condition
        if placement.built_in:
            runner = built_in_runner(source, placement.spec, original, setting)
            if isinstance(self._slot.owner, type) and self._slot.name != "__call__":
                runner = self._unless_overridden(runner)
        if condition or not placement.built_in:
            from codedag_lint.migration import custom

            if not placement.built_in:
                on_object = self._slot.name == "__call__"
                runner = custom.CustomRunner(placement, original, setting.device, on_object)
            if condition:
                runner = custom.unless(condition, source, original, runner)
            runner = custom.not_reentered(original, runner)
        return runner

    def _unless_overridden(self, runner: Runner) -> Runner:
        """`ops` calls a method by name, which from `super()` would lead back to the caller."""
        name, original = self._slot.name, self._original
        stay = staying(self._placement.source, original, _reasons.NOT_AN_ARRAY)

        def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            is_own = args and unwrapped(getattr(type(args[0]), name, None)) is original
            return (runner if is_own else stay)(args, kwargs)

        return run
