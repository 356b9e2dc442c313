"""Ranks give one collective a different root, operator or element type."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
