"""What tracepoint text needs from a profile."""

from typing import TYPE_CHECKING

import numpy as np

from offperf.model.columns import U64
from offperf.perfdata.attr import EventType
from offperf.resolve.profile import ResolvedProfile

if TYPE_CHECKING:
    from offperf.perfdata.tracepoints.event_format import TraceFormat


def trace_format(profile: ResolvedProfile, event: int) -> "TraceFormat | None":
    attr = profile.recording.events[event].attr
    return (
        profile.recording.features.trace_formats.for_event(attr.config) if attr.type == EventType.TRACEPOINT else None
    )


def kernel_names(profile: ResolvedProfile, epoch: int, addresses: U64) -> list[tuple[str, int] | None]:
    """Each address's symbol and its offset there, as of an epoch."""
    symbols, locations = profile.symbols, profile.locate_in_kernel(np.full(len(addresses), epoch, np.int32), addresses)
    found = zip(symbols.function_of(locations).tolist(), symbols.symbol_offset_of(locations).tolist(), strict=True)
    return [(symbols.functions[function].name, offset) if function >= 0 else None for function, offset in found]
