"""The records that are not samples."""

import struct
from enum import IntEnum
from typing import NamedTuple

from offperf.perfdata.fields import FieldReader, ShortData, c_string

HEADER_SIZE = 8

MISC_MMAP_DATA = MISC_COMM_EXEC = MISC_FORK_SYNTHESIZED = MISC_SWITCH_OUT = 1 << 13
MISC_MMAP_BUILD_ID = MISC_SWITCH_PREEMPTED = 1 << 14
MISC_LOST_TO_BPF = 1 << 15

PROT_READ, PROT_WRITE, PROT_EXEC = 1, 2, 4
MAP_SHARED, MAP_HUGETLB = 1, 0x40000


class RecordType(IntEnum):
    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    THROTTLE = 5
    UNTHROTTLE = 6
    FORK = 7
    READ = 8
    SAMPLE = 9
    MMAP2 = 10
    AUX = 11
    ITRACE_START = 12
    LOST_SAMPLES = 13
    SWITCH = 14
    SWITCH_CPU_WIDE = 15
    NAMESPACES = 16
    KSYMBOL = 17
    BPF_EVENT = 18
    CGROUP = 19
    TEXT_POKE = 20
    AUX_OUTPUT_HW_ID = 21
    CALLCHAIN_DEFERRED = 22
    ATTR = 64
    EVENT_TYPE = 65
    TRACING_DATA = 66
    BUILD_ID = 67
    FINISHED_ROUND = 68
    ID_INDEX = 69
    AUXTRACE_INFO = 70
    AUXTRACE = 71
    AUXTRACE_ERROR = 72
    THREAD_MAP = 73
    CPU_MAP = 74
    STAT_CONFIG = 75
    STAT = 76
    STAT_ROUND = 77
    EVENT_UPDATE = 78
    TIME_CONV = 79
    FEATURE = 80
    COMPRESSED = 81
    FINISHED_INIT = 82
    COMPRESSED2 = 83
    BPF_METADATA = 84
    SCHEDSTAT_CPU = 85
    SCHEDSTAT_DOMAIN = 86


class SimpleperfRecord(IntEnum):
    KERNEL_SYMBOLS = 32769
    SPLIT = 32772
    SPLIT_END = 32773
    TRACING_DATA = 32777


SIMPLEPERF_TYPES = frozenset(SimpleperfRecord)
_TYPE_NAMES = {kind.value: kind.name for kind in RecordType}


def record_name(kind: int) -> str:
    return _TYPE_NAMES.get(kind) or f"TYPE_{kind}"


class Record(NamedTuple):
    type: int
    misc: int
    body: bytes
    """All that follows the header, the trailer included."""
    big_endian: bool

    def reader(self) -> FieldReader:
        return FieldReader(self.body, self.big_endian)


def record_at(data: memoryview, offset: int, big_endian: bool) -> Record:
    kind, misc, size = struct.unpack_from(">IHH" if big_endian else "<IHH", data, offset)
    return Record(kind, misc, bytes(data[offset + HEADER_SIZE : offset + size]), big_endian)


def type_and_size(data: bytes | bytearray | memoryview, big_endian: bool) -> tuple[int, int]:
    """Of the first record. simpleperf's own records keep the upper half of their size in `misc`."""
    kind, misc, size = struct.unpack_from(">IHH" if big_endian else "<IHH", data)
    return kind, misc << 16 | size if kind in SIMPLEPERF_TYPES else size


class Mmap(NamedTuple):
    pid: int
    tid: int
    start: int
    size: int
    file_offset: int
    path: str
    prot: int
    flags: int = 0
    build_id: bytes | None = None
    inode: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Device major and minor, inode number and generation."""


class Comm(NamedTuple):
    pid: int
    tid: int
    name: str


class Task(NamedTuple):
    """A fork or an exit."""

    pid: int
    parent_pid: int
    tid: int
    parent_tid: int
    time_ns: int


class Ksymbol(NamedTuple):
    address: int
    size: int
    type: int
    flags: int
    name: str

    @property
    def unregisters(self) -> bool:
        return bool(self.flags & 1)


class PokeRecord(NamedTuple):
    address: int
    old: bytes
    new: bytes


class Cgroup(NamedTuple):
    id: int
    path: str


class Namespaces(NamedTuple):
    pid: int
    tid: int
    links: list[tuple[int, int]]
    """The device and inode of each namespace."""


_MMAP = RecordType.MMAP.value
_MMAP_LAYOUTS = [[struct.Struct(f"{order}iiQQQ{more}") for more in ("", "B3x20sII", "IIQQII")] for order in "<>"]


# Each parser raises ShortData when the record is too short for its type.


def parse_mmap(record: Record) -> Mmap:
    """A recording may have hundreds of thousands, so this takes one step where FieldReader would take several."""
    is_plain, has_build_id = record.type == _MMAP, record.misc & MISC_MMAP_BUILD_ID
    layout = _MMAP_LAYOUTS[record.big_endian][0 if is_plain else 1 if has_build_id else 2]
    if len(record.body) < layout.size:
        raise ShortData
    pid, tid, start, size, file_offset, *more = layout.unpack_from(record.body)
    path = c_string(record.body[layout.size :])
    if is_plain:
        prot = PROT_READ if record.misc & MISC_MMAP_DATA else PROT_READ | PROT_EXEC
        return Mmap(pid, tid, start, size, file_offset, path, prot)
    if has_build_id:
        length, raw_id, prot, flags = more
        return Mmap(pid, tid, start, size, file_offset, path, prot, flags, raw_id[:length])
    return Mmap(pid, tid, start, size, file_offset, path, more[4], more[5], None, tuple(more[:4]))


def parse_comm(record: Record) -> Comm:
    reader = record.reader()
    pid, tid = reader.unpack("ii")
    return Comm(pid, tid, reader.rest_as_string())


def parse_task(record: Record) -> Task:
    return Task(*record.reader().unpack("iiiiQ"))


def parse_ksymbol(record: Record) -> Ksymbol:
    reader = record.reader()
    address, size, kind, flags = reader.unpack("QIHH")
    return Ksymbol(address, size, kind, flags, reader.rest_as_string())


def parse_poke(record: Record) -> PokeRecord:
    reader = record.reader()
    address, old_size, new_size = reader.unpack("QHH")
    return PokeRecord(address, reader.take(old_size), reader.take(new_size))


def parse_cgroup(record: Record) -> Cgroup:
    return Cgroup(record.reader().u64(), c_string(record.body[8:]))


def parse_namespaces(record: Record) -> Namespaces:
    reader = record.reader()
    pid, tid, count = reader.unpack("iiQ")
    words = reader.words(2 * count)
    return Namespaces(pid, tid, list(zip(words[::2], words[1::2], strict=True)))


def parse_lost_count(record: Record) -> int:
    """For LOST, which counts records, and LOST_SAMPLES."""
    return record.reader().words(2 if record.type == RecordType.LOST else 1)[-1]
