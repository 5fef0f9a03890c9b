"""What to annotate, and with what."""

from typing import NamedTuple

from offperf.query.query import Query


class AnnotateOptions(NamedTuple):
    symbol: str | None = None
    """None means every function that has samples."""
    query: Query = Query()
    group: bool | None = None
    """True puts all events side by side, False none, and None those that were recorded as a group."""
    percent_limit: float = 0.0
    """Leaves out functions with a smaller share of their event's period."""
    skip_missing: bool = False
    """A function whose code is not at hand is neither an error nor a warning."""
    lines: bool = True
    """Reads each instruction's line and inline stack."""
    source: bool = True
    """Reads the text of those lines too."""
    intel: bool = False
    prefix: str | None = None
    """A directory that stands for the root of source paths, once they have lost `prefix_strip` directories."""
    prefix_strip: int | None = None
    """None tries each count."""
