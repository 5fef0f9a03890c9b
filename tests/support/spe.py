"""Writes Arm SPE records, and recordings that hold them."""

from typing import NamedTuple

from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType as R
from support.aux_trace import add_time_conversion, add_trace_info
from support.builder import BASIC, EventSpec, RecordingBuilder

OTHER, LOAD, STORE, BRANCH = (0, 0), (1, 0), (1, 1), (2, 0)
RETIRED, L1_ACCESS, L1_REFILL, TLB_ACCESS, TLB_WALK, NOT_TAKEN, MISPREDICTED = (1 << bit for bit in range(1, 8))
LLC_ACCESS, LLC_MISS, REMOTE = (1 << bit for bit in range(8, 11))
PARTIAL, EMPTY, L2_ACCESS, L2_MISS, MODIFIED, RECENT, SNOOPED = (1 << bit for bit in range(17, 24))
NEOVERSE_N1, NEOVERSE_V2, AMPERE_ONE, HIP12, UNLISTED = 0x413FD0C1, 0x410FD4F0, 0xC00FAC40, 0x480FD060, 0x481FD010
PMU = 9


def packet(header, value):
    return bytes([header]) + value.to_bytes(1 << (header >> 4 & 3), "little")


def indexed(header, index, value, *, extended=False):
    """An address or a counter. Indexes from 8 on need the extended header, and any may have it."""
    prefix = bytes([0x20 | index >> 3]) if extended or index > 7 else b""
    return prefix + packet(header | index & 7, value)


class Op(NamedTuple):
    """A sampled operation. None leaves a packet out."""

    pc: int
    time: int | None = None
    kind: tuple = OTHER
    events: int = RETIRED
    latency: int = 1
    tid: int | None = None
    address: int | None = None
    physical: int | None = None
    target: int | None = None
    source: int | None = None

    def packets(self, *, extended=False):
        """All but the one that ends the record."""

        def code(index, address):
            level = 2 * (address >> 63)
            return indexed(0xB0, index, address % 2**56 | level << 61 | 1 << 63, extended=extended)

        width = next(width for width in range(4) if self.events >> (8 << width) == 0)
        optional = (
            (self.tid, lambda tid: packet(0x65, tid)),
            (self.target, lambda target: code(1, target)),
            (self.address, lambda address: indexed(0xB0, 2, address, extended=extended)),
            (self.physical, lambda address: indexed(0xB0, 3, address | 1 << 63, extended=extended)),
            (self.source, lambda source: packet(0x43 if source < 256 else 0x53, source)),
        )
        return [
            code(0, self.pc),
            indexed(0x98, 1, self.latency // 2, extended=extended),
            indexed(0x98, 0, self.latency, extended=extended),
            packet(0x42 | width << 4, self.events),
            packet(0x48 | self.kind[0], self.kind[1]),
            *(write(value) for value, write in optional if value is not None),
        ]

    def end(self):
        return b"\x01" if self.time is None else packet(0x71, self.time)

    def encoded(self, **options):
        return b"".join(self.packets(**options)) + self.end()


def encode(operations):
    return b"".join(operation.encoded() for operation in operations)


def spe_recording(model=NEOVERSE_N1, *, models=None, timed=True, words_per_cpu=4, **options):
    """Process 7, `app`, with /app at 0x1000. `models`, one for each CPU, asks for the layout of perf after 6.12."""
    fields = (BASIC | F.CPU) & ~F.PERIOD & ~(0 if timed else F.TIME)
    events = [EventSpec("arm_spe_0//", fields | F.PHYS_ADDR | F.DATA_SRC, PMU), EventSpec("dummy:u", fields, config=9)]
    rec = RecordingBuilder(events=events + options.pop("more_events", []), arch="aarch64", **options)
    rec.features[Feature.CPUID] = rec.string(f"{model:#018x}")
    add_time_conversion(rec)
    words = [PMU, 1]
    if models:
        words = [2, 4, PMU, len(models)]
        for cpu, midr in enumerate(models):
            words += [0x1010101010101010, cpu, words_per_cpu, midr, PMU, 256, *[0] * (words_per_cpu - 3)]
    add_trace_info(rec, 4, words)
    rec.comm("app")
    rec.mmap(0x1000, 0x100000, "/app")
    return rec


def add_switch(rec, time_ns, cpu, leaving, coming):
    rec.side(R.SWITCH_CPU_WIDE, rec.pack("ii", coming, coming), time_ns, pid=leaving, cpu=cpu, misc=1 << 13)
    rec.side(R.SWITCH_CPU_WIDE, rec.pack("ii", leaving, leaving), time_ns + 1, pid=coming, cpu=cpu, misc=0)
