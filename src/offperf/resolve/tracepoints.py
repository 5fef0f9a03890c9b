"""What tracepoint text needs from a profile."""

from typing import TYPE_CHECKING

import numpy as np

from offperf.model.columns import U64
from offperf.model.tables import CpuMode
from offperf.perfdata.attr import EventType
from offperf.resolve.profile import ResolvedProfile

if TYPE_CHECKING:
    from offperf.perfdata.tracepoints.event_format import TraceFormat


def trace_format(profile: ResolvedProfile, event: int) -> "TraceFormat | None":
    attr = profile.recording.events[event].attr
    return (
        profile.recording.features.trace_formats.for_event(attr.config) if attr.type == EventType.TRACEPOINT else None
    )


def name_kernel_addresses(profile: ResolvedProfile, addresses: U64) -> list[tuple[str, int] | None]:
    """The symbol and the offset in it, as the kernel was at the end of the recording."""
    count, symbols = len(addresses), profile.symbols
    locations = profile.locate_at(
        np.full(count, len(profile.samples)),
        np.full(count, -1, np.int32),
        addresses,
        np.full(count, CpuMode.KERNEL, np.uint8),
    )
    return [
        (symbols.functions[index].name, address - symbols.functions[index].start) if index >= 0 else None
        for index, address in zip(
            symbols.function_of(locations).tolist(), symbols.elf_vaddr_of(locations).tolist(), strict=True
        )
    ]
