"""Each rank's own data decides whether it reaches a collective."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
