"""What user code holds in place of a function that a plan names."""

import os
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from types import CodeType, FrameType, MethodType
from typing import Any

from codedag_lint.migration.frames import file_of, from_original
from codedag_lint.migration.tally import Tally
from codedag_lint.ops import _devices, _stats
from codedag_lint.tracing.user_code import is_on_path, is_user_file

#: Makes one call, given its positional arguments and its keywords.
Runner = Callable[[tuple[Any, ...], dict[str, Any]], Any]

REPLACED = "replaced by the program"


@dataclass(slots=True)
class Leg:
    """How calls from one place run, if their call path ends in `callers`."""

    source: str
    original: Any
    callers: tuple[str, ...]
    run: Runner
    device: str
    #: Why this process will never have that device, once that is known.
    refusal: str | None
    tally: Tally | None


#: The legs for a file and a row, in the order in which they are tried.
Route = Callable[[str, int], list[Leg]]


class Redirect:
    """It passes for the original. With no route, or from a library, a call is the original's."""

    __codedag_patch__ = True

    def __init__(self, source: str, original: Any) -> None:
        self.__wrapped__ = original
        self.__doc__ = original.__doc__
        self.__module__ = getattr(original, "__module__", None) or source.rpartition(".")[0]
        self._source = source
        #: Those of the migrator that was applied last come first.
        self._routes: tuple[Route, ...] = ()
        #: By code object and instruction. The code is held so that its id is not used again.
        self._legs: dict[tuple[int, int], tuple[list[Leg], CodeType]] = {}
        #: The last one used at each instruction offset, which is quicker to find.
        self._latest: dict[int, tuple[list[Leg], CodeType]] = {}
        #: Likewise, the last answer to a read of its name from its module.
        self._reads: dict[int, tuple[CodeType, Any, Leg | None]] = {}
        #: The program has put its own function under this name, and `ops` would call that.
        self._replaced = False

    def _use(self, routes: tuple[Route, ...]) -> None:
        self._routes, self._legs, self._latest = routes, {}, {}
        self._reads.clear()

    def _note_replaced(self, replaced: bool) -> None:
        self._replaced = replaced
        self._use(self._routes)

    def _legs_from(self, frame: FrameType) -> list[Leg]:
        code, known = frame.f_code, self._legs
        key = id(code), frame.f_lasti
        if key not in known:
            filename = file_of(frame)
            routes = self._routes if is_user_file(filename) else ()
            legs = [leg for route in routes for leg in route(filename, frame.f_lineno)]
            for leg in legs if self._replaced else ():
                leg.refusal = REPLACED
            known[key] = legs, code
        return known[key][0]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # After an image operation the processor's caches are cold, and each Python call on the way
        # to the original costs over a microsecond. So a call that falls back is handled right here.
        try:
            try:
                frame = sys._getframe(1)
            except ValueError:  # A thread or an exit handler has no caller.
                return self.__wrapped__(*args, **kwargs)
            latest = self._latest
            found = latest.get(frame.f_lasti)
            if found is None or found[1] is not frame.f_code:
                found = latest[frame.f_lasti] = self._legs_from(frame), frame.f_code
            for leg in found[0]:
                if leg.callers and not is_on_path(frame, leg.callers):
                    continue
                try:
                    if leg.refusal:
                        _stats.count(leg.source, leg.refusal)
                        return leg.original(*args, **kwargs)
                    result = leg.run(args, kwargs)
                    leg.refusal = _devices.quick_refusal(leg.device)
                    return result
                finally:
                    if leg.tally and monotonic() >= leg.tally.due:
                        leg.tally.note()
            return self.__wrapped__(*args, **kwargs)
        except BaseException as error:
            error.__traceback__ = from_original(error.__traceback__)
            raise

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        original = self.__wrapped__
        if not hasattr(type(original), "__get__"):
            return self
        caller = sys._getframe().f_back
        if caller is None or not is_user_file(caller.f_code.co_filename):
            return original.__get__(instance, owner)
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        if name == "_numba_type_":  # How numba types a global that it does not know.
            context = pkgutil.resolve_name("numba.core.registry").cpu_target.typing_context
            return context.resolve_value_type(self.__wrapped__)
        return getattr(self.__wrapped__, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == unwrapped(other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __dir__(self) -> list[str]:
        return dir(self.__wrapped__)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self.__wrapped__)

    def __subclasscheck__(self, kind: type) -> bool:
        return issubclass(unwrapped(kind), self.__wrapped__)

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[Any, ...]:
        return (self.__wrapped__,)

    def __or__(self, other: Any) -> Any:
        return self.__wrapped__ | unwrapped(other)

    def __ror__(self, other: Any) -> Any:
        return other | self.__wrapped__

    def __copy__(self) -> "Redirect":
        return self

    def __deepcopy__(self, memo: object) -> "Redirect":
        return self

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """Only a new worker gets a redirect. A pickle that is kept must load without a plan."""
        context = sys.modules.get("multiprocessing.context")
        is_for_worker = context is not None and context.get_spawning_popen() is not None
        return _by_name if is_for_worker else pkgutil.resolve_name, (self._source,)


def unwrapped(value: Any) -> Any:
    return value.__wrapped__ if type(value) is Redirect else value


#: They outlive a restore, because the program may have stored one.
_redirects: dict[str, Redirect] = {}


def redirect_of(source: str, original: Any) -> Redirect:
    if source not in _redirects or _redirects[source].__wrapped__ is not original:
        _redirects[source] = Redirect(source, original)
    return _redirects[source]


def _by_name(source: str) -> Redirect:
    return redirect_of(source, unwrapped(pkgutil.resolve_name(source)))


def _after_fork() -> None:
    """A forked process loses its devices."""
    for redirect in _redirects.values():
        redirect._use(redirect._routes)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
