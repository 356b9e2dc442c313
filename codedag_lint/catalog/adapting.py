"""How a user's OpSpec turns the source's arguments into the target's.

The values may be real, when a patch runs, or pieces of code, when `--fix` expands the call.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from codedag_lint.catalog.opspec import OpSpec, Step, StrategyType

INPUT_PROCESSORS = (
    *("ensure_tensor", "to_tensor_float", "to_tensor_long", "cv2_hwc_to_bchw", "cv2_hwc_to_chw"),
    *("pil_to_tensor", "audio_to_tensor", "pass", "to_device"),
)
VALUE_MAPPERS = (
    *("swap_hw", "ensure_tuple", "cv2_flip_code", "cv2_interp_mode", "cv2_color_code"),
    "pil_interp_mode",
)
OUTPUT_PROCESSORS = ("keep_on_device", "to_numpy", "bchw_to_hwc", "to_pil", "to_uint8")
#: These give back what they are given.
IDENTITIES = ("pass", "keep_on_device")
#: As a value in `injected_kwargs`, this stands for the device.
DEVICE = "$device"

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def drop_none(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """Leaves out keywords and last positional arguments that are None."""
    while args and args[-1] is None:
        args = args[:-1]
    return args, {name: value for name, value in kwargs.items() if value is not None}


def pack_args(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """`f(2, 3)` becomes `f((2, 3))`."""
    return (tuple(args),), kwargs


def swap_first_two(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    return (*args[1::-1], *args[2:]), kwargs


STRUCTURAL_OPS = {each.__name__: each for each in (drop_none, pack_args, swap_first_two)}


class Worker(Protocol):
    """Carries out each step, or writes the code that will."""

    def convert(self, processor: Step, value: Any) -> Any: ...
    def map(self, mapper: Step, value: Any) -> Any: ...
    def inject(self, value: Any) -> Any: ...
    def structural(self, step: Step) -> Callable[..., Arguments]: ...


class Adapted(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    #: For a factory, what the object is called with. The others then go to its constructor.
    data: tuple[Any, ...]


class Unadaptable(TypeError):
    """The message says why, as a clause."""


def adapt(
    spec: OpSpec, names: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any], worker: Worker
) -> Adapted:
    """`names` are the source's positional parameters, as far as they are known."""
    kwargs = dict(kwargs)
    given = [(names[i] if i < len(names) else "", value) for i, value in enumerate(args)]
    # Data is the same argument whether it comes by position or by keyword.
    for name in names[len(args) : max(spec.args_trans, default=0) + 1]:
        if name not in kwargs or name in spec.kwargs_trans:
            break
        given.append((name, kwargs.pop(name)))
    by_position = len(given)
    given += kwargs.items()

    positional, data = [], []
    keywords: dict[str, Any] = {}
    is_factory = spec.strategy is StrategyType.FACTORY_OP
    has_processors = bool(spec.args_trans or spec.kwargs_trans)
    for index, (name, value) in enumerate(given):
        position = index if index < by_position else names.index(name) if name in names else -1
        processor = spec.args_trans.get(position) or spec.kwargs_trans.get(name)
        if not has_processors and (spec.strategy is StrategyType.MOVE_ONLY or index == 0):
            processor = _default_processor(spec.strategy)
        if name in spec.arg_value_maps:
            value = worker.map(spec.arg_value_maps[name], value)
        if processor:
            value = worker.convert(processor, value)
        if is_factory and processor:
            data.append(value)
        elif index < by_position and not (
            keywords or name in spec.arg_renames or (is_factory and name)
        ):
            positional.append(value)
        elif name:
            keywords[spec.arg_renames.get(name, name)] = value
        else:
            raise Unadaptable(f"argument {index} has no name in the spec's `parameters`")
    keywords.pop("", None)
    for name, value in spec.injected_kwargs.items():
        if name not in keywords:
            keywords[name] = worker.inject(value)
    arguments = tuple(positional), keywords
    for step in spec.structural_ops:
        arguments = worker.structural(step)(*arguments)
    return Adapted(*arguments, tuple(data))


def _default_processor(strategy: StrategyType) -> str | None:
    if strategy is StrategyType.STANDARD_OP:
        return None
    return "ensure_tensor" if strategy is StrategyType.FACTORY_OP else "to_device"
