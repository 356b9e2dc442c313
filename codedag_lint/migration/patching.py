"""Puts redirects where user code finds them, and takes them away again.

A library's module keeps its own functions. It gets a class of its own, whose descriptors hand the
redirect to user code alone. Libraries compare functions by identity, and numba compiles them.
"""

import gc
import inspect
import sys
from collections.abc import Callable, Collection, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from codedag_lint.migration.reading import attribute
from codedag_lint.migration.redirect import Redirect, Route, redirect_of, unwrapped
from codedag_lint.tracing.user_code import is_user_namespace

_IMMUTABLE_TYPE = 1 << 8


class Slot(NamedTuple):
    """An attribute of a module or of a class."""

    owner: Any
    name: str

    @property
    def original(self) -> Any:
        value = getattr(self.owner, self.name)
        if isinstance(self.owner, type):
            stored = inspect.getattr_static(self.owner, self.name)
            value = stored.__func__ if type(stored) is classmethod else value
        return unwrapped(value)

    @property
    def is_fixed(self) -> bool:
        """Whether it cannot be patched, like a C type, which other C code knows by identity."""
        classes = [each for each in (self.owner, self.original) if isinstance(each, type)]
        is_plain = isinstance(self.owner, type | ModuleType)
        return not is_plain or any(each.__flags__ & _IMMUTABLE_TYPE for each in classes)


def _reduce_module(module: ModuleType) -> tuple[Any, ...]:
    """cloudpickle knows a module only by its exact type."""
    return import_module, (module.__name__,)


def _patch_module(module: ModuleType, name: str, redirect: Redirect) -> Callable[[], None]:
    base = type(module)
    if vars(base).get("__reduce__") is not _reduce_module:
        members = {"__reduce__": _reduce_module, "__slots__": ()}
        module.__class__ = type(base.__name__, (base,), members)
    kind = type(module)
    setattr(kind, name, attribute(vars(module), name, redirect))

    def undo() -> None:
        delattr(kind, name)
        if type(module) is kind and property not in map(type, vars(kind).values()):
            module.__class__ = kind.__bases__[0]

    return undo


def _patch_class(owner: type, name: str, redirect: Redirect) -> Callable[[], None]:
    before = vars(owner).get(name)
    kind = type(inspect.getattr_static(owner, name))
    patch = kind(redirect) if kind in (staticmethod, classmethod) else redirect
    setattr(owner, name, patch)

    def undo() -> None:
        if vars(owner).get(name) is not patch:
            return
        if before is None:
            delattr(owner, name)
        else:
            setattr(owner, name, before)

    return undo


#: Each slot that is patched, with its redirect and what undoes the patch.
_patched: dict[Slot, tuple[Redirect, Callable[[], None]]] = {}


def attach(source: str, slot: Slot, make_route: Callable[[Any], Route]) -> Route:
    """Gives the slot one more route, which `make_route` builds for the original."""
    redirect = _patched[slot][0] if slot in _patched else redirect_of(source, slot.original)
    route = make_route(redirect.__wrapped__)
    if slot not in _patched:
        patch = _patch_class if isinstance(slot.owner, type) else _patch_module
        _patched[slot] = redirect, patch(slot.owner, slot.name, redirect)
    redirect._use((route, *redirect._routes))
    return route


def detach(routes: Collection[tuple[Slot, Route]]) -> None:
    idle = []
    for slot, route in routes:
        redirect, undo = _patched[slot]
        redirect._use(tuple(each for each in redirect._routes if each is not route))
        if not redirect._routes:
            undo()
            redirect._note_replaced(False)
            del _patched[slot]
            idle.append(redirect)
    gone = set(map(id, idle))
    for namespace in _user_namespaces(idle):
        for name, value in list(namespace.items()):
            if id(value) in gone:
                namespace[name] = value.__wrapped__


def rebind() -> None:
    """Reaches the globals that `from cv2 import resize` has bound already."""
    slots = [slot for slot in _patched if isinstance(slot.owner, ModuleType)]
    redirects = [(slot.name, _patched[slot][0]) for slot in slots]
    by_value = {id(redirect.__wrapped__): redirect for _, redirect in redirects}
    # Two names can be one function, as `divide` and `true_divide` are.
    by_name = {(name, id(redirect.__wrapped__)): redirect for name, redirect in redirects}
    originals = [redirect.__wrapped__ for _, redirect in redirects]
    for namespace in _user_namespaces(originals):
        for name, value in list(namespace.items()):
            if id(value) in by_value:
                namespace[name] = by_name.get((name, id(value)), by_value[id(value)])


def _user_namespaces(held: list[Any]) -> Iterator[dict[str, Any]]:
    """Those of imported modules, and any other that has one of the `held` values."""
    modules = (each for each in list(sys.modules.values()) if issubclass(type(each), ModuleType))
    # Any other way to a lazy module's attributes would load it.
    found = [ModuleType.__getattribute__(module, "__dict__") for module in modules]
    found += [each for each in gc.get_referrers(*held) if type(each) is dict] if held else []
    return filter(is_user_namespace, found)
