"""Whether the main thread takes its work in the order in which others happen to finish it."""

import sys
import threading
from collections.abc import Callable
from functools import partial, wraps
from types import ModuleType
from typing import Any

#: For each module, the class that is made when a program asks for results as they come.
_UNORDERED = {
    "concurrent.futures._base": "_AsCompletedWaiter",
    "multiprocessing.pool": "IMapUnorderedIterator",
}


class Ordering:
    def __init__(self) -> None:
        self._is_lost = False

    @property
    def is_fixed(self) -> bool:
        """Tasks of an event loop resume as their waits end."""
        find_loop = getattr(sys.modules.get("asyncio.events"), "_get_running_loop", None)
        return not self._is_lost and not (find_loop and find_loop())

    def patches(self) -> dict[str, Callable[[ModuleType], None]]:
        """What is done to each of these modules, once the program has imported it."""
        return {name: partial(self._observe, kind) for name, kind in _UNORDERED.items()}

    def _observe(self, name: str, module: ModuleType) -> None:
        if kind := vars(module).get(name):
            kind.__init__ = self._observed(kind.__init__)

    def _observed(self, initialise: Callable[..., None]) -> Callable[..., None]:
        @wraps(initialise)
        def observed(*args: Any, **kwargs: Any) -> None:
            self._is_lost |= threading.current_thread() is threading.main_thread()
            initialise(*args, **kwargs)

        return observed
