"""Where each call of one function runs. It is plain data, so that a new process can be sent it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from codedag_lint.catalog.opspec import OpSpec, Parity
from codedag_lint.catalog.plan import Site


class Setting(NamedTuple):
    device: str
    exact: bool = False
    approximate: bool = False


class Context(NamedTuple):
    """One key of a plan."""

    callers: tuple[str, ...]
    device: str
    #: With real paths and devices. The shortest come first.
    sites: tuple[Site, ...] = ()

    @property
    def devices(self) -> set[str]:
        return {self.device, *(site.device for site in self.sites)}


@dataclass(frozen=True)
class Placement:
    source: str
    #: The longest call paths come first.
    contexts: tuple[Context, ...]
    spec: OpSpec
    built_in: bool
    #: The devices that this machine certainly lacks.
    absent: frozenset[str] = frozenset()
    #: The user's own, with the registry that knows the names of the spec's steps.
    dispatcher: Callable[..., Any] | None = None
    processors: Any = None

    @property
    def close(self) -> bool:
        """Whether a kernel that is not bit-exact may run without being asked for."""
        parities = (each for v in self.spec.variants for each in (v.integer, v.floating))
        return self.built_in and Parity.CLOSE in parities
