"""What a simulation found. It passes from the host to the command, which needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from codedag_lint.reporting.simulation import Summary
from codedag_lint.simulator.messages import Line


class Problem(NamedTuple):
    #: The name of its rule.
    rule: str
    message: str
    #: None if no line of the user's is known.
    line: Line | None
    related: Sequence[tuple[str, Line]] = ()


@dataclass(frozen=True)
class Outcome:
    problems: Sequence[Problem]
    summary: Summary
    #: What the user should know, though it is no finding.
    notes: Sequence[str]
    #: A rank crashed, whether or not that is reported.
    has_failed: bool
    #: Every rank ran to its end, or to `--max-steps`.
    is_complete: bool
