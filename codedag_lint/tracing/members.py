"""Looks into objects without running any of their code."""

from types import ModuleType
from typing import Any

from codedag_lint.tracing.user_code import is_user_file


def stored_attribute(owner: Any, name: str) -> Any:
    """An attribute that is simply stored in the object, or None. No property runs."""
    try:
        return object.__getattribute__(owner, "__dict__").get(name)
    except (AttributeError, TypeError):
        return None


def stored_item(container: Any, key: Any) -> Any:
    """An item of a plain container, or None."""
    if type(container) is dict and type(key) in (str, int):
        return container.get(key)
    if type(container) in (list, tuple) and type(key) is int:
        return container[key] if -len(container) <= key < len(container) else None
    return None


def inherited(kind: type, name: str) -> tuple[type, Any]:
    """The class that defines the name, and its value there. Without one, the class and None."""
    for owner in kind.__mro__:
        if name in vars(owner):
            return owner, vars(owner)[name]
    return kind, None


def members_of(module: Any) -> dict[str, Any]:
    # Any other way to a lazy module's attributes would load it.
    is_module = issubclass(type(module), ModuleType)
    return ModuleType.__getattribute__(module, "__dict__") if is_module else {}


def lazy_member(module: ModuleType, name: str) -> Any:
    """What a library's module hands out on demand, as librosa does. The program has just asked."""
    members = members_of(module)
    is_offered = "__getattr__" in members and name in members.get("__all__", ())
    is_library = not is_user_file(str(members.get("__file__")))
    return getattr(module, name, None) if is_offered and is_library else None
