"""Whether the main thread takes its work in the order in which others happen to finish it."""

import sys
import threading
from collections.abc import Callable
from functools import partial, wraps
from types import ModuleType
from typing import Any

from codedag_lint.tracing.user_code import is_user_file

#: For each module, the methods that end the order. A constructor is that of the class that is made
#: when any code asks for results as they come. The others count only if the user's code calls them:
#: it has helpers then, whose work may come back by any road, such as a list or a folder.
_UNORDERED = {
    "concurrent.futures._base": ["_AsCompletedWaiter.__init__"],
    "concurrent.futures.process": ["ProcessPoolExecutor.submit"],
    "concurrent.futures.thread": ["ThreadPoolExecutor.submit"],
    "multiprocessing.pool": ["IMapUnorderedIterator.__init__", "Pool.apply_async"],
    "multiprocessing.process": ["BaseProcess.start"],
    "multiprocessing.queues": ["Queue.get", "Queue.get_nowait", "SimpleQueue.get"],
    "queue": ["Queue.get", "Queue.get_nowait"],
    "threading": ["Thread.start"],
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
        return {module: partial(self._observe, names) for module, names in _UNORDERED.items()}

    def _observe(self, names: list[str], module: ModuleType) -> None:
        for owner, name in (each.split(".") for each in names):
            if kind := vars(module).get(owner):
                setattr(kind, name, self._observed(getattr(kind, name), name == "__init__"))

    def _observed(self, method: Callable[..., Any], for_any_caller: bool) -> Callable[..., Any]:
        @wraps(method)
        def observed(*args: Any, **kwargs: Any) -> Any:
            if not self._is_lost and threading.get_ident() == threading.main_thread().ident:
                caller = sys._getframe().f_back
                is_user = caller is not None and is_user_file(caller.f_code.co_filename)
                self._is_lost = for_any_caller or is_user
            return method(*args, **kwargs)

        return observed
