"""Regular expressions as users type them."""

import re

from offperf.model.errors import UsageError

_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


def compiled(option: str, pattern: str) -> re.Pattern[str]:
    """Python's syntax, with the character classes that perf's has."""
    try:
        return re.compile(re.sub(r"\[:(\w+):\]", lambda name: _POSIX_CLASSES.get(name[1], name[0]), pattern))
    except (re.error, OverflowError, RecursionError) as error:
        remedy = "Put a \\ before a literal ( [ * or +."
        raise UsageError(f"'{pattern}' is no regular expression for {option}: {error}", remedy=remedy) from None
