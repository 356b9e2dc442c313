"""`torchvision.transforms.v2.Compose`. Its first use imports torchvision."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "Compose":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .._compose_v2 import Compose

    return Compose
