"""Mistakes in a plan, or in an operation of the user's own."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any


class PlanError(ValueError):
    """A plan or an OpSpec cannot be used. Nothing has been patched."""


def nearest(word: object, choices: Iterable[str], cutoff: float = 0.7) -> str:
    """A sentence that names the nearest choice, with a space before it, or nothing."""
    from difflib import SequenceMatcher, get_close_matches

    spellings = {choice.lower(): choice for choice in choices}
    typed = str(word).lower()
    near = get_close_matches(typed, spellings, len(spellings) or 1, cutoff)
    if not near:
        return ""
    # Codes differ in a digit or two, so of the equally near, the one that starts alike is meant.
    best = max(near, key=lambda e: (SequenceMatcher(None, e, typed).ratio(), e[:4] == typed[:4]))
    return f" Did you mean `{spellings[best]}`?"


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def expect(holds: object, key: str, what: str, value: object) -> None:
    if not holds:
        raise PlanError(f"`{key}` must be {what}, not {shown(value)}.")


def check_version(document: Mapping[str, Any], newest: int) -> None:
    version = document.get("version", 1)
    expect(type(version) is int and version >= 1, "version", "a whole number from 1", version)
    if version > newest:
        raise PlanError(
            f"`version` is {version}, and this codedag-lint reads up to {newest}. Upgrade it."
        )


def check_keys(table: Mapping[str, Any], known: Collection[str], prefix: str = "") -> None:
    for key in table:
        if key not in known:
            hint = nearest(key, known) or f" The keys are {', '.join(known)}."
            raise PlanError(f"Unknown key `{prefix}{key}`.{hint}")
