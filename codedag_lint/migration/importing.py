"""Finds what a dotted name stands for: now, or when the program imports it."""

import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from codedag_lint.catalog.errors import PlanError
from codedag_lint.devices.extras import remedy
from codedag_lint.migration.patching import Slot
from codedag_lint.migration.redirect import unwrapped


def _member(owner: Any, attribute: str, full_name: str) -> Any:
    # A module that has only just run is not an attribute of its package yet.
    if full_name in sys.modules and attribute not in vars(owner):
        return sys.modules[full_name]
    if hasattr(owner, attribute) or not hasattr(owner, "__path__"):
        return getattr(owner, attribute)
    return import_module(full_name)


def load(name: str) -> Any:
    """Imports what it must. Raises PlanError."""
    parts = name.split(".")
    try:
        value = import_module(parts[0])
        for depth, part in enumerate(parts[1:], 2):
            value = _member(value, part, ".".join(parts[:depth]))
    except Exception as error:  # A broken install raises OSError and others.
        raise PlanError(f"`{name}` cannot be imported ({error}).{remedy(error)}") from None
    return unwrapped(value)


def slot_of(name: str) -> Slot:
    """Raises PlanError."""
    if not callable(load(name)):
        raise PlanError(f"`{name}` is not a function.")
    owner, _, attribute = name.rpartition(".")
    return Slot(load(owner), attribute)


def owner_is_loaded(name: str, loading: Collection[str]) -> bool:
    """Whether the module or class that holds `name` is there, with no import."""
    owner = name.rpartition(".")[0]
    if owner in sys.modules:
        return owner not in loading
    module, _, attribute = owner.rpartition(".")
    members = getattr(sys.modules.get(module), "__dict__", {})
    return module not in loading and attribute in members


class ImportWatch:
    """Calls back after each import of a module on the way to some names."""

    def __init__(self, names: Collection[str], imported: Callable[[], None]) -> None:
        split = [name.split(".") for name in names]
        self._watched = {".".join(parts[:end]) for parts in split for end in range(1, len(parts))}
        self._imported = imported
        #: cv2 imports a second module under its own name while it loads.
        self.loading: list[str] = []
        sys.meta_path.insert(0, self)

    def remove(self) -> None:
        self._watched = set()
        with suppress(ValueError):
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._watched:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None

    def execute(self, loader: Any, module: Any) -> None:
        name = module.__spec__.name
        if type(module.__spec__.loader) is _Loader:
            module.__loader__ = module.__spec__.loader = loader
        self.loading.append(name)
        try:
            loader.exec_module(module)
        finally:
            self.loading.remove(name)
        self._imported()


class _Loader:
    def __init__(self, loader: Any, watch: ImportWatch) -> None:
        self._loader = loader
        self._watch = watch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._watch.execute(self._loader, module)
