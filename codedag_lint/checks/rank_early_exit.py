"""Some ranks return, break, continue or exit before a collective that the rest call."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
