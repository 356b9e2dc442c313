"""The global rank is used as a CUDA device's index."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
