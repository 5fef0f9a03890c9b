"""The text of `offperf trace -s`, which is perf's."""

from collections.abc import Iterator

from offperf.analysis.spans.system_calls import CallRow, ThreadCalls
from offperf.arch.system_calls import error_name
from offperf.model.escaping import one_line

_HEADER = """
   syscall            calls  errors  total       min       avg       max       stddev
                                     (msec)    (msec)    (msec)    (msec)        (%)
   --------------- --------  ------ -------- --------- --------- ---------     ------
"""


def summary_lines(threads: list[ThreadCalls], machine: str, *, errnos: bool, most_rows: int | None) -> Iterator[str]:
    yield "\n Summary of events:\n\n"
    total = sum(thread.events for thread in threads)
    for thread in threads:
        if thread.tid < 0:
            yield f" total, {thread.events} events\n"
        else:
            yield f" {one_line(thread.comm)} ({thread.tid}), {thread.events} events, {thread.events / total:.1%}\n"
        yield _HEADER
        for row in thread.rows[:most_rows]:
            yield _row(row)
            yield from (f"\t\t\t\t{error_name(machine, errno)}: {n}\n" for errno, n in row.errors.items() if errnos)
        yield "\n\n"


def _row(row: CallRow) -> str:
    lengths = row.lengths
    times = "".join(f" {ns / 1e6:9.3f}" for ns in (lengths.total, lengths.shortest, lengths.mean, lengths.longest))
    # What perf calls stddev is the standard error of the mean, as a share of the mean.
    spread = 100 * lengths.deviation / lengths.count**0.5 / lengths.mean if lengths.total else 0
    return f"   {one_line(row.name):<15} {row.calls:8} {sum(row.errors.values()):6}{times} {spread:9.2f}%\n"
