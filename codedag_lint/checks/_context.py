"""What a check is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from codedag_lint.analysis.project import Module
from codedag_lint.catalog.finding import Finding
from codedag_lint.catalog.opspec import OpSpec
from codedag_lint.catalog.rules import Rule


@dataclass(frozen=True)
class Options:
    codes: frozenset[str]
    target_torch: tuple[int, int] | None = None
    #: The folder of the user's copy of `ops`, which need not exist yet.
    vendored_ops: Path | None = None
    #: The user's own collectives and ranks, as dotted names with their roles.
    roles: tuple[tuple[str, str], ...] = ()
    own_specs: tuple[OpSpec, ...] = ()


@dataclass(frozen=True)
class Context:
    rule: Rule
    module: Module
    options: Options
    silenced: Callable[[str, int], bool]


Check = Callable[[Context], Iterable[Finding]]
