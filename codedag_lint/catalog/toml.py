"""Parses the TOML that users write."""

import re
import tomllib
import unicodedata
from typing import Any

_PLACE = re.compile(r"\(at line (\d+), column (\d+)\)$")


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError. It names a pasted character that only looks like a space or a quote."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ValueError as error:
        place = _PLACE.search(str(error))
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
        if found.isascii():
            raise
        name = unicodedata.name(found, "character").lower()
        raise ValueError(f"{error}, where there is a {name} (U+{ord(found):04X})") from None
