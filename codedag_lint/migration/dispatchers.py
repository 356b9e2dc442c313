"""Functions that take a whole call and choose how to run it."""

from collections.abc import Callable
from typing import Any, ClassVar

from codedag_lint.catalog.errors import expect
from codedag_lint.migration.built_in import through_ops
from codedag_lint.migration.importing import load
from codedag_lint.migration.placement import Setting

_BUILT_IN = (
    *("cv2.cvtColor", "cv2.threshold", "PIL.Image.Image.transpose", "numpy.random.choice"),
    *("numpy.random.normal", "numpy.random.uniform"),
)
#: The method is often named without its class.
_ALIASES = {"PIL.Image.transpose": "PIL.Image.Image.transpose"}


class BuiltInDispatcher:
    """Lets `ops` choose the kernel for the call's mode. It returns what the original returns."""

    def __init__(self, source: str) -> None:
        self.source = source

    def __call__(self, /, *args: Any, device: object = "auto", **kwargs: Any) -> Any:
        return through_ops(self.source, load(self.source), Setting(str(device)))(args, kwargs)


class DispatcherRegistry:
    """One for the whole process. A migrator reads it in `apply`."""

    _dispatchers: ClassVar[dict[str, Callable[..., Any]]] = {
        source: BuiltInDispatcher(source) for source in _BUILT_IN
    }

    @classmethod
    def get(cls, func_path: str) -> Callable[..., Any] | None:
        return cls._dispatchers.get(_ALIASES.get(func_path, func_path))

    @classmethod
    def has_dispatcher(cls, func_path: str) -> bool:
        return cls.get(func_path) is not None

    @classmethod
    def register(cls, func_path: str, dispatcher: Callable[..., Any]) -> None:
        """Raises PlanError."""
        expect(isinstance(func_path, str), "func_path", "a dotted name", func_path)
        expect(callable(dispatcher), func_path, "dispatched by a function", dispatcher)
        cls._dispatchers[_ALIASES.get(func_path, func_path)] = dispatcher

    @classmethod
    def all_dispatchers(cls) -> list[str]:
        return sorted(cls._dispatchers)
