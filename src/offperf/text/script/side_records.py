"""The lines of the side-band records that the `--show-*-events` options ask for."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from offperf.model.strings import Part, Strings
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import Record, RecordType, parse_task
from offperf.perfdata.side_records import SideRecords
from offperf.resolve.profile import ResolvedProfile
from offperf.text.record_text import describe_record
from offperf.text.script.options import ScriptOptions
from offperf.text.script.parts import only_where
from offperf.text.script.prefix import Origins
from offperf.text.script.samples import prefix_for

if TYPE_CHECKING:
    from offperf.text.script.pokes import NamedPoke

_TASK_TYPES = (RecordType.FORK, RecordType.EXIT)
_STARTS_WITH_THREAD = (RecordType.MMAP, RecordType.MMAP2, RecordType.COMM, RecordType.NAMESPACES, *_TASK_TYPES)


def origins_of(profile: ResolvedProfile, side: SideRecords) -> Origins:
    """Who each side record is about, and when it happened."""
    pid, tid, cpu, time_ns = side.pid, side.tid, side.cpu, side.time_ns
    about_pid, about_tid, task_time = pid.copy(), tid.copy(), time_ns.copy()
    for row, record in side.records(*_STARTS_WITH_THREAD):
        with suppress(ShortData):
            if record.type in _TASK_TYPES:
                about_pid[row], _, about_tid[row], _, task_time[row] = parse_task(record)
            else:
                about_pid[row], about_tid[row] = record.reader().unpack("ii")
    if not profile.recording.events[0].attr.sample_id_all:
        pid, tid, cpu, time_ns = about_pid, about_tid, np.zeros_like(cpu), task_time
    threads = profile.timeline.names.threads_at(about_pid, about_tid, profile.timeline.epochs_after(side))
    return Origins(profile.threads.comm[threads], pid, tid, cpu, side.misc, side.type, time_ns, time_ns)


class SideRecordPrinter:
    """Prints the records of one event, with that event's fields in front."""

    def __init__(self, profile: ResolvedProfile, event: int, fields: frozenset[str], options: ScriptOptions) -> None:
        self.profile = profile
        self.fields = fields
        self.options = options
        self._prefix = prefix_for(profile, profile.recording.events[event].attr, fields, options)

    def parts(self, side: SideRecords, origins: Origins) -> list[Part]:
        timed, pokes = side.type != RecordType.FINISHED_ROUND, self.pokes(side)
        start = only_where(timed, self._prefix.parts(origins.take(timed)))
        return [start, Strings.of(_text(side.record(row), pokes.get(row)) for row in range(side.size))]

    def pokes(self, side: SideRecords) -> "dict[int, NamedPoke]":
        if RecordType.TEXT_POKE not in self.options.records:
            return {}
        from offperf.text.script.pokes import named_pokes

        return named_pokes(self.profile, side, disassemble="disasm" in self.fields)


def _text(record: Record, poke: "NamedPoke | None") -> str:
    return f"PERF_RECORD_{RecordType(record.type).name}{poke.text() if poke else describe_record(record)}"
