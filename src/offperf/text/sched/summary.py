"""The summary of `sched timehist`."""

from collections import Counter
from collections.abc import Iterator

from offperf.analysis.sched.history import History
from offperf.analysis.sched.summary import CpuSummary, Summary, ThreadSummary
from offperf.text.sched.names import TASK_WIDTH, StackLines, task_name

_HEADINGS = {
    "Runtime": "   sched-in     run-time    min-run     avg-run     max-run  stddev  migrations",
    "Idle-time": "  sched-out    idle-time   min-idle    avg-idle    max-idle  stddev  migrations",
    "Wait-time": "   sched-in     run-time      sleep      iowait     preempt       delay",
}


def summary_text(history: History, summary: Summary, stacks: StackLines | None, *, by_state: bool) -> str:
    return "".join(f"{line}\n" for line in _lines(history, summary, stacks, by_state and not summary.of_idle_time))


def _lines(history: History, summary: Summary, stacks: StackLines | None, by_state: bool) -> Iterator[str]:
    title = "Idle-time" if summary.of_idle_time else "Wait-time" if by_state else "Runtime"
    yield from ("", f"{title} summary", f"{'comm':>{TASK_WIDTH}}  parent{_HEADINGS[title]}")
    yield f"{'(count)':>{TASK_WIDTH + 19}}{'(msec)':>13}{'(msec)':>11}{'(msec)':>12}{'(msec)':>12}       " + (
        "(msec)" if by_state else "%"
    )
    yield "-" * 117
    threads, filters = summary.threads(), history.options.filters
    yield from [_thread_line(thread, by_state) for thread in threads] or ["<no tasks>"]
    if (filters.pids or filters.tids or history.options.priorities) and not summary.of_idle_time:
        return
    elapsed_ns = max(summary.last_ns - summary.first_ns, 0)
    if history.machine.sees_all_threads:
        yield from ("", "Idle stats:")
        for number, cpu in sorted(summary.cpus.items()):
            share = 100 * cpu.idle_ns / max(elapsed_ns, 1)
            yield f"    CPU {number:2} idle for {_milliseconds(cpu.idle_ns, 6)} msec  ({share:6.2f}%)"
    if summary.of_idle_time and stacks:
        yield from ("", "Idle stats by callchain:")
        for number, cpu in sorted(summary.cpus.items()):
            yield from (f"  CPU {number:2}:{_milliseconds(cpu.idle_ns, 6)} msec", *_idle_stacks(cpu, stacks), "")
    switches = sum(thread.turns for thread in threads) + sum(cpu.idle_turns for cpu in summary.cpus.values())
    cpus = history.profile.recording.features.cpus_online or len(summary.cpus)
    yield from (
        "",
        f"    Total number of unique tasks: {len(threads)}",
        f"Total number of context switches: {switches}",
    )
    yield f"           Total run time (msec): {_milliseconds(sum(thread.total_ns for thread in threads), 2)}"
    yield f"    Total scheduling time (msec): {_milliseconds(elapsed_ns, 2)} (x {cpus})"


def _milliseconds(length_ns: int, width: int) -> str:
    return f"{length_ns // 10**6:{width}}.{length_ns // 1000 % 1000:03} "


def _thread_line(row: ThreadSummary, by_state: bool) -> str:
    name = task_name(row.comm, row.pid, row.tid)
    lead = f"{name:>{TASK_WIDTH}}   {row.parent_tid:5}  {row.turns:9} {_milliseconds(row.total_ns, 8)}"
    if by_state:
        waits = (row.sleep_ns, row.disk_wait_ns, row.preempted_ns, row.delay_ns)
        return lead + " ".join(_milliseconds(length, 6) for length in waits)
    lengths = " ".join(_milliseconds(length, 6) for length in (row.min_ns, row.mean_ns, row.max_ns))
    return f"{lead}{lengths}  {row.error_percent:5.2f}   {row.migrations:5}"


def _idle_stacks(cpu: CpuSummary, stacks: StackLines) -> Iterator[str]:
    lengths, turns = Counter[str](), Counter[str]()
    for stack, line in zip(cpu.idle_ns_after, stacks.of(list(cpu.idle_ns_after)), strict=True):
        lengths[line] += cpu.idle_ns_after[stack]
        turns[line] += cpu.idle_turns_after[stack]
    yield from ("  Idle time (msec)     Count  Callchains", f"  {'':-<16}  {'':-<8}  {'':-<50}")
    for line, length_ns in lengths.most_common():
        yield f"  {_milliseconds(length_ns, 12)} {turns[line]:8}  {line}"
