"""The optional header sections. Each is read within its own bounds, so a damaged one costs only itself."""

import re
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from offperf.model.tables import CPU_MODE_MASK
from offperf.perfdata.attr import EventAttr, parse_attr
from offperf.perfdata.fields import FieldReader, ShortData, c_string

if TYPE_CHECKING:
    from offperf.perfdata.tracepoints.tracing_data import TraceFormats

_BUILD_ID_HAS_SIZE = 1 << 15
_BUILD_ID_ENTRY_SIZE = 36
_USUAL_CACHE_LINE_BYTES = 64


class Feature(IntEnum):
    TRACING_DATA = 1
    BUILD_ID = 2
    HOSTNAME = 3
    OS_RELEASE = 4
    VERSION = 5
    ARCH = 6
    NRCPUS = 7
    CPUDESC = 8
    CPUID = 9
    TOTAL_MEM = 10
    CMDLINE = 11
    EVENT_DESC = 12
    CPU_TOPOLOGY = 13
    NUMA_TOPOLOGY = 14
    BRANCH_STACK = 15
    PMU_MAPPINGS = 16
    GROUP_DESC = 17
    AUXTRACE = 18
    STAT = 19
    CACHE = 20
    SAMPLE_TIME = 21
    MEM_TOPOLOGY = 22
    CLOCKID = 23
    DIR_FORMAT = 24
    BPF_PROG_INFO = 25
    BPF_BTF = 26
    COMPRESSED = 27
    CPU_PMU_CAPS = 28
    CLOCK_DATA = 29
    HYBRID_TOPOLOGY = 30
    PMU_CAPS = 31
    CPU_DOMAIN_INFO = 32
    E_MACHINE = 33
    CLN_SIZE = 34


class MobileFeature(IntEnum):
    """The sections of Android's simpleperf and OpenHarmony's hiperf."""

    FILE = 128
    META_INFO = 129
    FILE2 = 132
    HIPERF_SYMBOLS = 192
    KALLSYMS = 256
    """No file has this number. simpleperf writes it as a record."""


class BuildId(NamedTuple):
    path: str
    build_id: bytes
    """Zero-padded to 20 bytes when the recorder did not store its length."""
    cpu_mode: int
    pid: int


class EventDescription(NamedTuple):
    name: str
    attr: EventAttr
    ids: tuple[int, ...]


class GroupDescription(NamedTuple):
    name: str
    leader: int
    size: int


class Features:
    """Reads a recording's header sections. `raw` holds the bytes of each that is present, by its number."""

    def __init__(self, raw: dict[int, bytes], big_endian: bool) -> None:
        self.raw = raw
        self.big_endian = big_endian

    def __contains__(self, feature: int) -> bool:
        return feature in self.raw

    def reader(self, feature: int) -> FieldReader:
        return FieldReader(self.raw.get(feature, b""), self.big_endian)

    def string(self, feature: int) -> str:
        """Empty when the section is absent or damaged."""
        with suppress(ShortData):
            return self.reader(feature).string()
        return ""

    @property
    def arch(self) -> str:
        return self.string(Feature.ARCH)

    @property
    def hostname(self) -> str:
        return self.string(Feature.HOSTNAME)

    @property
    def os_release(self) -> str:
        return self.string(Feature.OS_RELEASE)

    @property
    def has_symbols(self) -> bool:
        return any(map(self.raw.get, (MobileFeature.FILE, MobileFeature.FILE2, MobileFeature.HIPERF_SYMBOLS)))

    @cached_property
    def simpleperf_event_names(self) -> dict[tuple[int, int], str]:
        """By `attr.type` and `attr.config`."""
        words = self.raw.get(MobileFeature.META_INFO, b"").split(b"\0")
        listed = dict(zip(words[::2], words[1::2], strict=False)).get(b"event_type_info", b"")
        entries = re.findall(rb"^(.+),([0-9]{1,20}),([0-9]{1,20})$", listed, re.MULTILINE) if listed else []
        return {(int(kind), int(config)): c_string(name) for name, kind, config in entries}

    @property
    def command_line(self) -> list[str]:
        """That of `perf record`; empty when the recording does not say."""
        with suppress(ShortData):
            return self.reader(Feature.CMDLINE).strings()
        return []

    @property
    def cpus_online(self) -> int:
        """0 when the recording does not say."""
        with suppress(ShortData):
            return int(self.reader(Feature.NRCPUS).unpack("II")[1])
        return 0

    @property
    def tracing_data(self) -> bytes:
        return self.raw.get(Feature.TRACING_DATA, b"")

    @cached_property
    def trace_formats(self) -> "TraceFormats":
        from offperf.perfdata.tracepoints.tracing_data import TraceFormats

        return TraceFormats(self.tracing_data)

    @cached_property
    def pmu_names(self) -> list[tuple[int, str]]:
        """Each PMU's `attr.type`, with its name."""
        found = []
        reader = self.reader(Feature.PMU_MAPPINGS)
        with suppress(ShortData):
            for _ in range(reader.u32()):
                found.append((reader.u32(), reader.string()))
        return found

    @property
    def cache_line_bytes(self) -> int:
        """The usual 64 where the recording does not say, or gives no power of two."""
        with suppress(ShortData):
            if (size := self.reader(Feature.CLN_SIZE).u32()).bit_count() == 1:
                return size
        return _USUAL_CACHE_LINE_BYTES

    @property
    def sample_time_range(self) -> tuple[int, int] | None:
        with suppress(ShortData):
            first, last = self.reader(Feature.SAMPLE_TIME).words(2)
            return (first, last) if first or last else None
        return None

    @property
    def wall_clock_offset_ns(self) -> int | None:
        """What to add to a sample's time to get the time since the epoch."""
        with suppress(ShortData):
            _version, _clock, wall_ns, clock_ns = self.reader(Feature.CLOCK_DATA).unpack("IIQQ")
            return int(wall_ns - clock_ns)
        return None

    @cached_property
    def build_ids(self) -> list[BuildId]:
        """A bad entry ends the table."""
        found = []
        reader = self.reader(Feature.BUILD_ID)
        with suppress(ShortData):
            while reader.remaining:
                _type, misc, size, pid, raw_id = reader.unpack("IHHi24s")
                path = c_string(reader.take(size - _BUILD_ID_ENTRY_SIZE))
                length = min(raw_id[20], 20) if misc & _BUILD_ID_HAS_SIZE else 20
                found.append(BuildId(path, raw_id[:length], misc & CPU_MODE_MASK, pid))
        return found

    @cached_property
    def event_descriptions(self) -> list[EventDescription]:
        found = []
        reader = self.reader(Feature.EVENT_DESC)
        with suppress(ShortData):
            count, attr_size = reader.unpack("II")
            for _ in range(count):
                attr = parse_attr(reader.take(attr_size), self.big_endian)
                id_count = reader.u32()
                found.append(EventDescription(reader.string(), attr, reader.words(id_count)))
        return found

    @cached_property
    def groups(self) -> list[GroupDescription]:
        found = []
        reader = self.reader(Feature.GROUP_DESC)
        with suppress(ShortData):
            for _ in range(reader.u32()):
                found.append(GroupDescription(reader.string(), reader.u32(), reader.u32()))
        return found
