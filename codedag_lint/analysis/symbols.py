"""The things that a name can mean."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from codedag_lint.analysis.scopes import Binding, Scope

OPS = "codedag_lint.ops"
_STANDS_FOR = {f"{OPS}.tail.DataLoader": "torch.utils.data.DataLoader"}


@dataclass(frozen=True, slots=True)
class External:
    """Something outside the project, by its dotted name. Builtins are under `builtins`."""

    name: str


@dataclass(frozen=True, slots=True)
class Package:
    """A module of the project: its file, or the folder of a namespace package."""

    path: Path


@dataclass(frozen=True, slots=True)
class Partial:
    """`functools.partial(target, ...)`."""

    target: Symbol
    call: ast.Call
    scope: Scope


#: A Scope is a function or class of the project. A Binding is a variable that holds a value.
Symbol = External | Package | Partial | Scope | Binding
Symbols = tuple[Symbol, ...]


@lru_cache(maxsize=4096)
def external(*parts: str) -> Symbols:
    """The library object with these parts to its name."""
    name = ".".join(parts)
    return (External(_STANDS_FOR.get(name, name)),)
