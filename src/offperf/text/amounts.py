"""Periods as people read them."""

_TIME_UNITS = (" ns", " us", " ms", " s")
_COUNT_UNITS = ("", " k", " M", " G", " T", " P")


def readable(amount: float, *, in_nanoseconds: bool, signed: bool = False) -> str:
    """With three digits, in the unit that suits it: `+118 ms`, `1.25 G`."""
    units, power = _TIME_UNITS if in_nanoseconds else _COUNT_UNITS, 0
    while abs(amount) >= 999.5 and power < len(units) - 1:
        amount, power = amount / 1000, power + 1
    if not round(amount):
        return "0"
    decimals = 0 if not power or abs(amount) >= 99.95 else 1 if abs(amount) >= 9.995 else 2
    return f"{amount:{'+' if signed else ''}.{decimals}f}{units[power]}"
