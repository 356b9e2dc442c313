"""The kinds of value that flags take."""

from argparse import ArgumentTypeError


def whole_number(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number from 1, not `{text}`")
    return int(text)


def amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = -1
    if not 0 <= value < float("inf"):
        raise ArgumentTypeError(f"expected a number from 0, not `{text}`")
    return value
