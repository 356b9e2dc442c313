"""Where each operation is declared, and the import of that module on first use."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

#: The classes whose methods are operations, each with the module that declares them.
CLASSES = {"numpy.ndarray": "ndarray", "PIL.Image.Image": "Image", "cv2.CLAHE": "CLAHE"}


def namespace(source: str) -> str:
    """The module that declares the operation for this original."""
    owner = source.rpartition(".")[0]
    return f"{__package__}.{CLASSES.get(owner) or owner.removeprefix('PIL.')}"


def load(module: str) -> Any:
    """The module, or None if there is no such file."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            return None
        raise


def submodules(package: str) -> Callable[[str], Any]:
    """A `__getattr__` for `package` that imports its submodules when they are first used."""

    def attribute(name: str) -> Any:
        is_name = name.isidentifier() and not name.startswith("__")
        module = load(f"{package}.{name}") if is_name else None
        if module is None:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return module

    return attribute


def load_all(package: str = __package__) -> None:
    """Declare every operation. No library is imported."""
    import pkgutil

    for found in pkgutil.iter_modules(sys.modules[package].__path__):
        if not found.name.startswith("_"):
            module = import_module(f"{package}.{found.name}")
            if found.ispkg:
                load_all(module.__name__)
