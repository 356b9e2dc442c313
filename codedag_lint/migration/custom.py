"""Runs an OpSpec or a dispatcher of the user's own."""

import copy
import inspect
import threading
import warnings
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

from codedag_lint.catalog import adapting
from codedag_lint.catalog.operations import all_operations
from codedag_lint.catalog.opspec import Step, StrategyType
from codedag_lint.catalog.user_specs import parameters_of
from codedag_lint.migration.built_in import staying, usable_device
from codedag_lint.migration.importing import load
from codedag_lint.migration.placement import Placement
from codedag_lint.migration.processors import ProcessorRegistry, map_nested, to_device
from codedag_lint.migration.redirect import Runner
from codedag_lint.ops import _reasons, _stats
from codedag_lint.ops._reasons import Declined, require

CONDITION = "fallback condition"
NOT_DISPATCHED = "declined by the dispatcher"
FAILED = "error in the OpSpec"

_GETTERS = {
    "args_trans": "get_input_processor",
    "kwargs_trans": "get_input_processor",
    "arg_value_maps": "get_value_mapper",
    "structural_ops": "get_structural_op",
    "output_rule": "get_output_processor",
}


def find_step(processors: Any, field: str, step: Step) -> Any:
    return (
        step if callable(step) else getattr(processors or ProcessorRegistry, _GETTERS[field])(step)
    )


def _parameters(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []


def _positional_names(function: Any) -> list[str]:
    return [each.name for each in _parameters(function) if each.kind <= each.POSITIONAL_OR_KEYWORD]


def unless(condition: Step, source: str, original: Any, runner: Runner) -> Runner:
    """Runs the original where a `fallback_condition` holds."""
    test = load(condition) if isinstance(condition, str) else condition
    takes_pair = _positional_names(test) == ["args", "kwargs"]
    stay = staying(source, original, CONDITION)

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        holds = test(args, kwargs) if takes_pair else test(*args, **kwargs)
        return (stay if holds else runner)(args, kwargs)

    return run


def not_reentered(original: Any, runner: Runner) -> Runner:
    """The user's target, dispatcher or condition may call the very function that it replaces."""
    thread = threading.local()

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if getattr(thread, "inside", False):
            return original(*args, **kwargs)
        thread.inside = True
        try:
            return runner(args, kwargs)
        finally:
            thread.inside = False

    return run


class _Worker:
    def __init__(self, processors: Any, device: Any) -> None:
        self._processors = processors
        self._device = device

    def convert(self, processor: Step, value: Any) -> Any:
        return find_step(self._processors, "args_trans", processor)(value, self._device)

    def map(self, mapper: Step, value: Any) -> Any:
        return find_step(self._processors, "arg_value_maps", mapper)(value)

    def inject(self, value: Any) -> Any:
        return self._device if isinstance(value, str) and value == adapting.DEVICE else value

    def structural(self, step: Step) -> Any:
        return find_step(self._processors, "structural_ops", step)


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return value is None or isinstance(value, int | float | str) or inspect.isroutine(value)


def _copy_on(device: Any, value: Any) -> Any:
    """`Module.to` works in place, and the program's own object must stay where it is."""
    import torch

    if isinstance(value, torch.nn.Module) and any(
        tensor.device != device for tensor in (*value.parameters(), *value.buffers())
    ):
        return copy.deepcopy(value).to(device)
    return value


class CustomRunner:
    def __init__(self, placement: Placement, original: Any, device: str, on_object: bool) -> None:
        """With `on_object`, the first argument is an object of the source class, being called."""
        self._placement = placement
        self._spec = placement.spec
        self._original = original
        self._device = device
        self._on_object = on_object
        self._names = parameters_of(self._spec) or _positional_names(original)[on_object:]
        self._made = lru_cache(maxsize=32, typed=True)(self._make)
        self._has_warned = False

    @cached_property
    def _target(self) -> Callable[..., Any] | None:
        return load(self._spec.target) if self._spec.target_func else None

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        reason: str | None = None
        try:
            result = self._attempt(args, kwargs)
        except Declined as declined:
            reason = declined.reason
        except Exception as error:
            reason = _reasons.of_error(error, FAILED)
            self._warn(error)
        _stats.count(self._placement.source, reason)
        return self._original(*args, **kwargs) if reason else result

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"codedag: the replacement of {self._placement.source} failed "
                f"({type(error).__name__}: {error}), so the original runs for such calls.",
                RuntimeWarning,
                stacklevel=5,
            )

    def _attempt(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        device = usable_device(self._device)
        placement = self._placement
        if placement.dispatcher:
            takes_device = any(each.name == "device" for each in _parameters(placement.dispatcher))
            extra = {"device": device} if takes_device else {}
            result = placement.dispatcher(*args, **kwargs | extra)
            require(result is not NotImplemented, NOT_DISPATCHED)
        else:
            require(not self._writes(args, kwargs))
            result = self._adapted_call(args, kwargs, device)
        for step in self._spec.output_steps:
            result = find_step(placement.processors, "output_rule", step)(result)
        return result

    def _writes(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether the caller has given a `dst` or an `out`, which a target would not fill."""
        row = all_operations().get(self._placement.source, self._spec)
        given = dict(zip(row.parameters, args, strict=False)) | kwargs
        return given.get(row.writes) is not None

    def _adapted_call(self, given: tuple[Any, ...], keywords: dict[str, Any], device: Any) -> Any:
        spec, skipped = self._spec, int(self._on_object)
        if spec.strategy is StrategyType.MOVE_ONLY:
            given, keywords = map_nested(lambda value: _copy_on(device, value), (given, keywords))
        worker = _Worker(self._placement.processors, device)
        args, kwargs, data = adapting.adapt(spec, self._names, given[skipped:], keywords, worker)
        if spec.strategy is StrategyType.FACTORY_OP:
            reusable = _is_constant((*args, *kwargs.values()))
            return (self._made if reusable else self._make)(device, *args, **kwargs)(*data)
        if spec.strategy is StrategyType.PIPELINE_OP:
            return self._pipeline(given[0], device)(*args, **kwargs)
        if self._target:
            return self._target(*args, **kwargs)
        return self._original(*given[:skipped], *args, **kwargs)

    def _make(self, device: Any, /, *args: Any, **kwargs: Any) -> Any:
        assert self._target
        return to_device(self._target(*args, **kwargs), device)

    def _pipeline(self, container: Any, device: Any) -> Any:
        steps = [_copy_on(device, step) for step in container.transforms]
        if self._target:
            return self._target(steps)
        moved = copy.copy(container)
        moved.transforms = steps
        return moved
