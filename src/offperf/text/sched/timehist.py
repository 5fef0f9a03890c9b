"""The lines of `sched timehist`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offperf.analysis.sched.history import WAKE_UPS, History, Turns
from offperf.model.columns import U8, U64, group_rows
from offperf.model.strings import Part, Strings, Text, decimal, interleave, render, without_forged_lines
from offperf.perfdata.units import seconds
from offperf.sources.scheduling.evidence import Role
from offperf.text.sched.names import TASK_WIDTH, StackLines, task_names

_PRIORITY_WIDTH = 8
_MOST_CPUS_DRAWN = 8192
_IN_PLACE_OF_TIMES = b" " * 34


class TimehistStyle(NamedTuple):
    wake_ups: bool = False
    migrations: bool = False
    only_idle: bool = False
    cpu_visual: bool = False
    priority: bool = False
    before_migration: bool = False
    state: bool = False
    next_thread: bool = False


class TimehistWriter:
    def __init__(self, history: History, style: TimehistStyle, stacks: StackLines | None) -> None:
        self._history, self._profile, self._style, self._stacks = history, history.profile, style, stacks
        # perf draws one column more than there are CPUs (timehist_header, 7.2).
        self._cpus_drawn = min(self._profile.recording.features.cpus_online or 4, _MOST_CPUS_DRAWN) + 1

    def heading(self) -> str:
        style = self._style
        times = ["wait time", "sch delay", "run time", *(["pre-mig time"] if style.before_migration else [])]
        titles = [f"{'task name':{TASK_WIDTH}}", *([f"{'prio':{_PRIORITY_WIDTH}}"] if style.priority else [])]
        units = [f"{'[tid/pid]':{TASK_WIDTH}}", *([" " * _PRIORITY_WIDTH] if style.priority else [])]
        rules = ["-" * len(title) for title in titles] + ["-" * 9] * len(times)
        titles += [f"{title:>9}" for title in times]
        units += [f"{'(msec)':>9}"] * len(times)
        if style.cpu_visual:
            titles.insert(0, "".join(f"{cpu % 16:x}" for cpu in range(self._cpus_drawn)))
            units.insert(0, " " * self._cpus_drawn)
            rules.insert(0, "-" * self._cpus_drawn)
        if style.state:
            titles.append("state")
            rules.append("-----")
        leads = (f"{'time':>15} {'cpu':>6}", " " * 22, f"{'':-<15} {'':-<6}")
        return "".join("  ".join([lead, *row]) + "\n" for lead, row in zip(leads, (titles, units, rules), strict=True))

    def lines(self, found: Turns) -> Iterator[U8 | bytes]:
        style = self._style
        kinds = [(found.of_idle_cpus if style.only_idle else found.are(Role.SWITCH), self._switch)]
        if not style.only_idle:
            kinds += [(found.are(*WAKE_UPS), self._wake_up)] if style.wake_ups else []
            kinds += [(found.are(Role.MIGRATE), self._migration)] if style.migrations else []
        texts, kind_of_row = [], np.full(found.rows.size, -1, np.int32)
        for number, (is_of_kind, parts) in enumerate(kinds):
            own = found.take(chosen := is_of_kind & found.is_wanted)
            texts.append(render([*self._lead(own), *parts(own), b"\n"], own.rows.size))
            kind_of_row[chosen] = number
        is_shown = kind_of_row >= 0
        text = texts[0] if len(texts) == 1 else interleave(texts, kind_of_row[is_shown])
        numbers, done = found.rows.number[is_shown], 0
        for loss in found.losses:
            end = text.starts[np.searchsorted(numbers, loss.next_sample)]
            yield text.data[done:end]
            yield f"{seconds(loss.time_ns):>15} lost {loss.records} events on cpu {loss.cpu}\n".encode()
            done = end
        yield text.data[done:]

    def _lead(self, found: Turns) -> list[Part]:
        whole, fraction = np.divmod(found.rows.time_ns // np.uint64(1000), np.uint64(10**6))
        cpu = decimal(found.rows.cpu, 4, zero_padded=True)
        return [decimal(whole, 8), b".", decimal(fraction, 6, zero_padded=True), b" [", cpu, b"] "]

    def _visual(self, found: Turns, marks: str, margin: bytes = b" ") -> list[Part]:
        """The CPU's column holds the first of the marks, or the last if it was idle."""
        if not self._style.cpu_visual:
            return []
        cells = group_rows(found.rows.cpu, is_idle := found.of_idle_cpus)
        drawn = [
            "".join(marks[-idle] if column == cpu else " " for column in range(self._cpus_drawn))
            for cpu, idle in zip(
                found.rows.cpu[cells.first_row].tolist(), is_idle[cells.first_row].tolist(), strict=True
            )
        ]
        return [margin, Text(Strings.of(drawn), cells.of_row), margin]

    def _task(self, found: Turns, idle: str = "swapper") -> list[Part]:
        return [b" ", task_names(self._profile, found.rows.thread, idle=idle)._replace(width=-TASK_WIDTH), b" "]

    def _switch(self, found: Turns) -> list[Part]:
        style, history = self._style, self._history
        parts = [*self._visual(found, "si"), *self._task(found, "<idle>")]
        if style.priority:
            first, last = history.priorities(found)
            pairs = group_rows(first, last)
            distinct = zip(first[pairs.first_row].tolist(), last[pairs.first_row].tolist(), strict=True)
            texts = Strings.of(str(new) if old == new else f"{old}->{new}" for old, new in distinct)
            parts += [b" ", Text(texts, pairs.of_row, -_PRIORITY_WIDTH), b" "]
        for name in ("waited_ns", "delay_ns", "ran_ns", *(["delay_before_move_ns"] if style.before_migration else [])):
            parts += _milliseconds(found.turns[name])
        if style.state:
            letters, ids = history.state_letters(found)
            parts += [b" ", Text(Strings.of(letters), ids, 5), b" "]
        if style.next_thread:
            comms = without_forged_lines(history.next_comms(found.rows), 0)
            next_thread = render([b"next: ", comms, b"[", decimal(found.turns["other_tid"]), b"]"], found.rows.size)
            parts += [b" ", Text(next_thread, None, -TASK_WIDTH)]
        elif style.wake_ups:
            parts.append(b" " * (2 + TASK_WIDTH))
        if self._stacks:
            stacks = np.where(found.of_idle_cpus, -1, found.rows.stack)
            sites = group_rows(stacks)
            lines = self._stacks.of(stacks[sites.first_row].tolist())
            parts.append(Text(Strings.of(line and f"   {line}" for line in lines), sites.of_row))
        return parts

    def _wake_up(self, found: Turns) -> list[Part]:
        woken = task_names(self._profile, found.other)
        return [*self._visual(found, " "), *self._task(found), _IN_PLACE_OF_TIMES, b"awakened: ", woken]

    def _migration(self, found: Turns) -> list[Part]:
        source, target = (decimal(self._history.numbers(found.rows, field)) for field in ("orig_cpu", "dest_cpu"))
        moved: list[Part] = [b"migrated: ", task_names(self._profile, found.other), b" cpu ", source, b" => ", target]
        return [*self._visual(found, "m", b"  "), *self._task(found), _IN_PLACE_OF_TIMES, *moved]


def _milliseconds(lengths_ns: U64) -> list[Part]:
    whole, fraction = np.divmod(lengths_ns // np.uint64(1000), np.uint64(1000))
    return [decimal(whole, 6), b".", decimal(fraction, 3, zero_padded=True), b" "]
