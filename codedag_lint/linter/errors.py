"""Mistakes that are the user's to mend."""

from collections.abc import Iterable


class UsageError(Exception):
    """Bad flags, config or input lists. The command prints the message and exits with 2."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, with a space before it, or nothing."""
    from difflib import get_close_matches

    spellings = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower().replace("_", "-"), spellings, n=1)
    return f" Did you mean `{spellings[nearest[0]]}`?" if nearest else ""
