"""Ranks come to different collectives at the same time."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
