"""The fields that start every line: who, where and when."""

import time
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I32, U16, U64, Integers, Mask
from offperf.model.escaping import one_line
from offperf.model.strings import Number, Part, decimal, encode_name
from offperf.model.tables import CPU_MODE_MASK
from offperf.perfdata.records import MISC_SWITCH_PREEMPTED, RecordType
from offperf.text.script.options import ScriptOptions
from offperf.text.script.parts import per_distinct, texts_of

_NS_PER_SECOND = np.uint64(10**9)
# perf tests the mode's bits one by one, so the modes above 2 get several letters.
_MODE_LETTERS = ("", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg")
_BIT_13_LETTER = {
    RecordType.MMAP.value: "M",
    RecordType.MMAP2.value: "M",
    RecordType.COMM.value: "E",
    RecordType.SWITCH.value: "S",
    RecordType.SWITCH_CPU_WIDE.value: "S",
}


class Origins(NamedTuple):
    """One row for each line."""

    comm: I32
    pid: I32
    tid: I32
    cpu: I32
    misc: U16
    record_type: U16
    time_ns: U64
    shown_time_ns: U64

    def take(self, rows: Integers | Mask) -> "Origins":
        return Origins._make(column[rows] for column in self)


class Prefix:
    def __init__(
        self, fields: frozenset[str], options: ScriptOptions, comms: list[str], wall_offset_ns: int, *, pad_comm: bool
    ) -> None:
        self._fields = fields
        self._options = options
        self._wall_offset_ns = np.uint64(wall_offset_ns % (1 << 64))
        width = 16 if pad_comm else 0

        def spell(name: str) -> bytes:
            raw = encode_name(one_line(name))
            return (raw[:8].rjust(8) if options.latency_layout else raw.rjust(width)) + b" "

        self._comms = texts_of(comms, spell)

    def parts(self, origins: Origins) -> list[Part]:
        fields = self._fields
        parts: list[Part] = []
        if "comm" in fields:
            parts.append(self._comms.at(origins.comm))
        if {"pid", "tid"} <= fields:
            parts += [decimal(origins.pid, 7), b"/", decimal(origins.tid, -7), b" "]
        elif {"pid", "tid"} & fields:
            parts += [decimal(origins.pid if "pid" in fields else origins.tid, 7), b" "]
        if "cpu" in fields and self._options.latency_layout:
            parts += [decimal(origins.cpu, 3), b" "]
        elif "cpu" in fields:
            parts += [b"[", decimal(origins.cpu, 3, zero_padded=True), b"] "]
        if "misc" in fields:
            parts.append(per_distinct(misc_letters, origins.record_type, origins.misc, width=-6))
        if "tod" in fields:
            seconds, fraction = self._split(origins.time_ns + self._wall_offset_ns)
            parts += [per_distinct(_local_time, seconds), b".", fraction, b" "]
        if "time" in fields:
            seconds, fraction = self._split(origins.shown_time_ns)
            parts += [decimal(seconds, 5), b".", fraction, b": "]
        return parts

    def _split(self, time_ns: U64) -> tuple[U64, Number]:
        seconds = time_ns // _NS_PER_SECOND
        rest = time_ns - seconds * _NS_PER_SECOND
        if self._options.nanoseconds:
            return seconds, decimal(rest, 9, zero_padded=True)
        return seconds, decimal(rest // np.uint64(1000), 6, zero_padded=True)


def misc_letters(record_type: int, misc: int) -> str:
    letter = _BIT_13_LETTER.get(record_type, "") if misc >> 13 & 1 else ""
    preempted = letter == "S" and misc & MISC_SWITCH_PREEMPTED
    return _MODE_LETTERS[misc & CPU_MODE_MASK] + letter + ("p" if preempted else "")


def _local_time(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
