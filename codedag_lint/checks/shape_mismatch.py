"""A collective is given a tensor whose size differs by rank."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
