"""Times, sizes and shares, as people read them."""

_PREFIXES = ("", "k", "M", "G", "T", "P")


def figure(value: float) -> str:
    """Three significant digits, or more where a whole number has them."""
    if isinstance(value, int) or 999.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def duration(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("µs", 1e6), ("ms", 1e3)):
        if 0 < abs(seconds) * scale < 999.5:
            return f"{figure(seconds * scale)} {unit}"
    return f"{figure(seconds)} s"


def amount(value: float, unit: str) -> str:
    """With a decimal prefix, as in `1.5 GB/s`."""
    power = 0
    while abs(value) >= 999.5 and power < len(_PREFIXES) - 1:
        value, power = value / 1000, power + 1
    return f"{figure(value)} {_PREFIXES[power]}{unit}"


def size(count: float) -> str:
    return amount(count, "B")


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"
