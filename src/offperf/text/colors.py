"""perf's colours for large percentages."""

NOTABLE_PERCENT = 0.5
HOT_PERCENT = 5.0
_RED, _GREEN, _PLAIN = "\x1b[31m", "\x1b[32m", "\x1b[m"


def painted(text: str, percent: float) -> str:
    if percent <= NOTABLE_PERCENT:
        return text
    return f"{_RED if percent >= HOT_PERCENT else _GREEN}{text}{_PLAIN}"
