"""Marks a value for `--verify` and `--compare`. Every program that does so imports this module."""

import os

# Importing `typing` would slow down the program's start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    T = TypeVar("T")

#: Takes each value and its name, while someone is collecting.
collector: "Callable[[object, str], None] | None" = None

if _folder := os.environ.get("CODEDAG_CHECKPOINTS"):
    from codedag_lint.verify.collecting import Collector

    collector = Collector(_folder).save


def checkpoint(value: "T", name: str, cond: object = True) -> "T":
    """Records `value` under `name`, if `cond` is true and someone is collecting. Returns `value`.

    `--verify` collects, and so does a program that starts with `CODEDAG_CHECKPOINTS=DIR`.
    """
    if collector is not None and cond:
        collector(value, str(name))
    return value
