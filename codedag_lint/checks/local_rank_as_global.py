"""The local rank is given where the global rank is needed."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
