"""A library call that hides a collective, which only some ranks reach."""

from codedag_lint.checks._ranks import check

__all__ = ["check"]
