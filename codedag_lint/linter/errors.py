"""Mistakes that are the user's to mend."""

from collections.abc import Iterable


class UsageError(Exception):
    """Bad flags, config or input lists. The command prints the message and exits with 2."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, with a space before it, or nothing."""
    from difflib import SequenceMatcher, get_close_matches

    spellings = {choice.lower(): choice for choice in choices}
    typed = word.lower().replace("_", "-")
    near = get_close_matches(typed, spellings, n=len(spellings) or 1)
    if not near:
        return ""
    # Codes differ in a digit or two, so of the equally near, the one that starts alike is meant.
    best = max(near, key=lambda e: (SequenceMatcher(None, e, typed).ratio(), e[:4] == typed[:4]))
    return f" Did you mean `{spellings[best]}`?"
