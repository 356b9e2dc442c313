"""Mistakes that are the user's to mend."""

from collections.abc import Iterable

from codedag_lint.catalog.errors import nearest


class UsageError(Exception):
    """Bad flags, config or input lists. The command prints the message and exits with 2."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """As `nearest`, for flags, keys and rules, whose words are joined by hyphens."""
    return nearest(word.replace("_", "-"), choices, cutoff=0.6)
