"""Where the releases of librosa differ."""

import re

from librosa.version import version

RELEASE = tuple(map(int, re.findall(r"\d+", version)[:2]))


def level_axes(rank: int) -> tuple[int, ...]:
    """The axes that share a reference and a floor in decibels. Since 1.0, channels do not."""
    return tuple(range(-(min(rank, 2) if RELEASE >= (1, 0) else rank), 0))
