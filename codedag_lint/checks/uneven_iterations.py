"""Ranks can run a loop with a collective in it a different number of times."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
