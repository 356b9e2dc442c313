"""`torchvision.transforms.Compose`. Its first use imports torchvision."""

from typing import Any

from ..._namespaces import submodules as _submodules


def __getattr__(name: str) -> Any:
    if name != "Compose":
        return _submodules(__name__)(name)
    from .._compose_v1 import Compose

    return Compose
