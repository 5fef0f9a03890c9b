"""How long work tells a front end what it is doing."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with the activity, the amount done and the total; the total is 0 when it is not known."""


def no_progress(activity: str, done: int, total: int) -> None:
    """For callers that show no progress."""
