"""`new_group` is called by only some ranks, or with different members."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
