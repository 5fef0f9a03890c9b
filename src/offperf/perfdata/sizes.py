"""Sizes in the units that perf prints."""


def scaled_size(size: int) -> str:
    """In the largest of perf's units that leaves at least two."""
    power = next((power for power in (3, 2, 1) if size >> 10 * power > 1), 0)
    return f"{size >> 10 * power}{'BKMG'[power]}"


def page_size_name(size: int) -> str:
    return scaled_size(size) if size else "N/A"
