"""Runs a row of the tables, through the `ops` function that `--fix` would call."""

from operator import attrgetter
from typing import Any

from codedag_lint import ops
from codedag_lint.catalog.operations import operations
from codedag_lint.catalog.opspec import OpSpec, StrategyType
from codedag_lint.migration.placement import Setting
from codedag_lint.migration.redirect import Redirect, Runner, unwrapped
from codedag_lint.ops import _devices, _dispatch, _reasons, _stats

NO_KERNEL = "no kernel"
NEW_TENSOR = "makes a new tensor"

#: A call that has one of these as its own keyword cannot go through `ops`.
_OPS_KEYWORDS = frozenset({"keep", "device", "exact", "approximate"})


def is_torch_row(spec: OpSpec) -> bool:
    return not spec.kernel and spec.source.startswith(("torch.", "torchaudio.", "torchvision."))


def staying(source: str, original: Any, reason: str) -> Runner:
    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        _stats.count(source, reason)
        return original(*args, **kwargs)

    return run


def _maker(source: str) -> Any:
    """What `--fix` calls in place of a class, such as `ImageEnhance.Color`."""
    row = operations().get(source)
    return attrgetter(row.kernel)(ops) if row and row.kernel else None


def _through_pipeline(source: str, original: Any, device: str) -> Runner:
    """The call of a `Compose`, which need not have been made under the plan."""
    from codedag_lint.ops.torchvision import _pipeline

    stay = staying(source, original, _reasons.ARGUMENTS)

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        container = args[0]
        is_plain = type(container).__module__.startswith("torchvision.") and not any(
            vars(container).get(name)
            for name in ("forward", "_forward_hooks", "_forward_pre_hooks")
        )
        if kwargs or len(args) != 2 or not is_plain or not container.transforms:
            return stay(args, kwargs)
        return _pipeline.run(source, container.transforms, args[1], device)

    return run


def through_ops(source: str, original: Any, setting: Setting) -> Runner:
    function = _dispatch.find(source) or _maker(source)
    if function is None:
        return staying(source, original, NO_KERNEL)
    stay = staying(source, original, _reasons.ARGUMENTS)
    # For `zeros` and the like, `ops` takes `device="cpu"` to be NumPy's own keyword.
    device, exact, approximate = setting._replace(device=setting.device.upper())

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if kwargs:
            if not _OPS_KEYWORDS.isdisjoint(kwargs):
                return stay(args, kwargs)
            # A kernel knows an argument such as `ref=np.max` by identity.
            if Redirect in map(type, kwargs.values()):
                kwargs = {name: unwrapped(value) for name, value in kwargs.items()}
        return function(*args, device=device, exact=exact, approximate=approximate, **kwargs)

    return run


def built_in_runner(source: str, spec: OpSpec, original: Any, setting: Setting) -> Runner:
    if f"{source}.__call__" in operations():
        return _through_pipeline(source, original, setting.device)
    if not is_torch_row(spec):
        return through_ops(source, original, setting)
    if spec.follower or spec.strategy is not StrategyType.MOVE_ONLY:
        return staying(source, original, NEW_TENSOR if spec.follower else NO_KERNEL)
    from codedag_lint.migration.moving import Mover

    return Mover(source, original, setting)


def usable_device(requested: str) -> Any:
    """The torch device, chosen as `ops` chooses. Raises Declined."""
    name = _devices.setting(requested)
    if reason := _devices.quick_refusal(name):
        raise _reasons.Declined(reason)
    try:
        return _devices.resolve(name)
    except RuntimeError as error:  # A device that has worked may fail later.
        raise _reasons.Declined(_reasons.of_error(error)) from error
