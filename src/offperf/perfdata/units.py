"""Sizes, times and addresses, spelled as perf spells them."""


def scaled_size(size: int) -> str:
    """In the largest of perf's units that leaves at least two."""
    power = next((power for power in (3, 2, 1) if size >> 10 * power > 1), 0)
    return f"{size >> 10 * power}{'BKMG'[power]}"


def page_size_name(size: int) -> str:
    return scaled_size(size) if size else "N/A"


def c_hex(value: int) -> str:
    """C's %#x, which gives zero no prefix."""
    return f"{value:#x}" if value else "0"


def seconds(time_ns: int, digits: int = 6) -> str:
    return f"{time_ns // 10**9}.{time_ns % 10**9 // 10 ** (9 - digits):0{digits}}"
