"""The table of `sched latency`."""

from collections.abc import Sequence

from offperf.analysis.sched.delays import Delays
from offperf.model.escaping import one_line
from offperf.perfdata.units import seconds
from offperf.text.report_table import byte_length

_HEADINGS = (
    "  Task                  |   Runtime ms  |  Count   | Avg delay ms    | Max delay ms    "
    "| Max delay start           | Max delay end          |"
)
_NAME_WIDTH = 24


def latency_text(rows: Sequence[Delays]) -> str:
    runtime_ms, delays = sum(row.runtime_ns for row in rows) / 1e6, sum(row.delays for row in rows)
    total = f"{'  TOTAL:':{_NAME_WIDTH}}|{runtime_ms:11.3f} ms |{delays:9} |"
    lines = ["", _rule(139), _HEADINGS, _rule(139), *map(_line, rows), _rule(113), total, _rule(51), ""]
    return "".join(f"{line}\n" for line in lines)


def _rule(width: int) -> str:
    return " " + "-" * width


def _line(row: Delays) -> str:
    name = f"  {one_line(row.comm)}:{f'({row.threads})' if row.threads > 1 else row.tid} "
    start, end = seconds(row.max_delay_end_ns - row.max_delay_ns), seconds(row.max_delay_end_ns)
    return (
        f"{name}{' ' * (_NAME_WIDTH - byte_length(name))}|{row.runtime_ns / 1e6:11.3f} ms |{row.delays:9} "
        f"| avg:{row.mean_delay_ns / 1e6:8.3f} ms | max:{row.max_delay_ns / 1e6:8.3f} ms "
        f"| max start: {start:>12} s | max end: {end:>12} s"
    )
