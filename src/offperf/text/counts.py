"""`report` on a file from `perf stat record`: each event's total."""

from offperf.model.escaping import one_line
from offperf.perfdata.attr import EventType
from offperf.perfdata.counts import Count, event_counts
from offperf.perfdata.recording import Recording

_CLOCKS = ((EventType.SOFTWARE, 0), (EventType.SOFTWARE, 1))  # cpu-clock and task-clock count nanoseconds.


def counts_text(recording: Recording) -> str:
    return "".join(f"{one_line(_line(count))}\n" for count in event_counts(recording))


def _line(count: Count) -> str:
    attr = count.event.attr
    value, unit = (f"{count.value / 1e6:.2f}", "msec") if (attr.type, attr.config) in _CLOCKS else (count.value, "")
    line = f"{value if count.running_ns else '<not counted>':>18} {unit:4} {count.event.name}"
    if 0 < count.running_ns < count.enabled_ns:
        line += f"  (scaled from {count.running_ns / count.enabled_ns:.2%} of the time)"
    return line
