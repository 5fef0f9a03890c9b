"""Parts: a recording's tracing data; one event's format; a payload."""

import numpy as np
from seeds import MARKER

from offperf.model.strings import decode_name
from offperf.perfdata.tracepoints.event_format import TraceFormat
from offperf.perfdata.tracepoints.fields import Kernel
from offperf.perfdata.tracepoints.tracing_data import TraceFormats

_FIELDS_USED = 12


def read(data: bytes) -> None:
    tracing_data, source, payload, *_ = *data.split(MARKER), b"", b""
    TraceFormats(tracing_data)
    kernel = Kernel(len(payload) % 2 == 1, 4 if len(payload) % 3 == 1 else 8, {0: b"kernel string"})
    event = TraceFormat("fuzz:event", decode_name(source), kernel)
    # The whole payload, its second half, and an empty one.
    half = len(payload) // 2
    samples = np.frombuffer(payload + bytes(8), np.uint8), np.array([0, half, 0]), np.array([len(payload), half, 0])
    event.text(*samples, lambda addresses: [("symbol", 1) if address % 2 else None for address in addresses.tolist()])
    event.raw_text(*samples)
    for name in list(event.fields)[:_FIELDS_USED]:
        event.column(name, *samples)
