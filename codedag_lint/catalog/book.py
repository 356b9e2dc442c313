"""Where the rule book lives."""

from functools import cache
from pathlib import Path


@cache
def rule_book() -> Path:
    """The `rules` folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    shipped = package / "rules"
    return shipped if shipped.is_dir() else package.parent / "rules"
