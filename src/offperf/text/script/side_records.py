"""The lines of the side-band records that the `--show-*-events` options ask for."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from offperf.model.columns import I64, U64
from offperf.model.strings import Part, Strings
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import Record, RecordType, parse_task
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


class SideRecordOrigins:
    """Who each side record is about, and when it happened."""

    def __init__(self, profile: ResolvedProfile) -> None:
        recording, side = profile.recording, profile.recording.side
        self._side = side
        self._pid, self._tid, self._cpu, self.time_ns = side.pid, side.tid, side.cpu, side.time_ns
        about_pid, about_tid, task_time = side.pid.copy(), side.tid.copy(), side.time_ns.copy()
        for row, record in recording.side_records(*_STARTS_WITH_THREAD):
            with suppress(ShortData):
                if record.type in _TASK_TYPES:
                    about_pid[row], _, about_tid[row], _, task_time[row] = parse_task(record)
                else:
                    about_pid[row], about_tid[row] = record.reader().unpack("ii")
        if not recording.events[0].attr.sample_id_all:
            self._pid, self._tid, self._cpu, self.time_ns = about_pid, about_tid, np.zeros_like(side.cpu), task_time
        self._comm = profile.thread_names.comms_at_side_rows(about_tid)
        self.comms = profile.thread_names.table().names

    def of(self, rows: I64, shown_time_ns: U64) -> Origins:
        columns = (self._comm, self._pid, self._tid, self._cpu, self._side.misc, self._side.type, self.time_ns)
        return Origins._make([*(column[rows] for column in columns), shown_time_ns])


class SideRecordPrinter:
    """Prints the records of one event, with that event's fields in front. `rows` are all that will be printed."""

    def __init__(
        self,
        profile: ResolvedProfile,
        event: int,
        rows: I64,
        fields: frozenset[str],
        options: ScriptOptions,
        origins: SideRecordOrigins,
    ) -> None:
        self.profile = profile
        self.attr = profile.recording.events[event].attr
        self.fields = fields
        self.options = options
        self.origins = origins
        self._all_rows = rows

    def parts(self, rows: I64, shown_time_ns: U64) -> list[Part]:
        timed = self.profile.recording.side.type[rows] != RecordType.FINISHED_ROUND
        prefix = prefix_for(self.profile, self.attr, self.fields, self.options, self.origins.comms)
        start = only_where(timed, prefix.parts(self.origins.of(rows[timed], shown_time_ns[timed])))
        return [start, Strings.of(self._text(row, record) for row, record in self.records(rows))]

    def records(self, rows: I64) -> list[tuple[int, Record]]:
        recording = self.profile.recording
        return list(
            zip(rows.tolist(), map(recording.record_at, recording.side.record_offset[rows].tolist()), strict=True)
        )

    @cached_property
    def pokes(self) -> "dict[int, NamedPoke]":
        if RecordType.TEXT_POKE not in self.options.records:
            return {}
        from offperf.text.script.pokes import named_pokes

        return named_pokes(self.profile, self._all_rows, disassemble="disasm" in self.fields)

    def _text(self, row: int, record: Record) -> str:
        details = self.pokes[row].text() if row in self.pokes else describe_record(record)
        return f"PERF_RECORD_{RecordType(record.type).name}{details}"
