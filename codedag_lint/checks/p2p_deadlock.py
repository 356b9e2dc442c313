"""Sends and receives that can never all complete."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
