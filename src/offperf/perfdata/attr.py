"""`perf_event_attr`: what an event counts and what its samples hold."""

import struct
from enum import IntEnum, IntFlag
from typing import NamedTuple

SMALLEST_ATTR_SIZE = 64
KNOWN_ATTR_SIZE = 144
ATTR_LAYOUT = "IIQQQQQIIQQQQIiQIHHIIQQQ"
_BIT_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class EventType(IntEnum):
    HARDWARE = 0
    SOFTWARE = 1
    TRACEPOINT = 2
    HW_CACHE = 3
    RAW = 4
    BREAKPOINT = 5


class SampleField(IntFlag):
    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    READ = 1 << 4
    CALLCHAIN = 1 << 5
    ID = 1 << 6
    CPU = 1 << 7
    PERIOD = 1 << 8
    STREAM_ID = 1 << 9
    RAW = 1 << 10
    BRANCH_STACK = 1 << 11
    REGS_USER = 1 << 12
    STACK_USER = 1 << 13
    WEIGHT = 1 << 14
    DATA_SRC = 1 << 15
    IDENTIFIER = 1 << 16
    TRANSACTION = 1 << 17
    REGS_INTR = 1 << 18
    PHYS_ADDR = 1 << 19
    AUX = 1 << 20
    CGROUP = 1 << 21
    DATA_PAGE_SIZE = 1 << 22
    CODE_PAGE_SIZE = 1 << 23
    WEIGHT_STRUCT = 1 << 24


BRANCH_ANY = 1 << 3
"""In `branch_sample_type`: every taken branch is recorded."""
BRANCH_CALL_STACK = 1 << 11
"""In `branch_sample_type`: the branch stack is a call stack."""

FLAG_NAMES = (
    *("disabled", "inherit", "pinned", "exclusive", "exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle"),
    *("mmap", "comm", "freq", "inherit_stat", "enable_on_exec", "task", "watermark", "precise_ip", "", "mmap_data"),
    *("sample_id_all", "exclude_host", "exclude_guest", "exclude_callchain_kernel", "exclude_callchain_user"),
    *("mmap2", "comm_exec", "use_clockid", "context_switch", "write_backward", "namespaces", "ksymbol", "bpf_event"),
    *("aux_output", "cgroup", "text_poke", "build_id", "inherit_thread", "remove_on_exec", "sigtrap"),
    *("defer_callchain", "defer_output"),
)
"""The attr's flags by bit; `precise_ip` takes two."""

_PRECISE_BIT = FLAG_NAMES.index("precise_ip")
_CLOCK_CONFIGS = (0, 1)
_PAGE_FAULT_CONFIGS = (2, 5, 6)
_DUMMY_CONFIG = 9
_BPF_OUTPUT_CONFIG = 10
_BRANCHES_CONFIG = 4


class EventAttr(NamedTuple):
    type: int
    size: int
    config: int
    sample_period: int
    """The frequency instead when the `freq` flag is set."""
    sample_type: int
    read_format: int
    flags: int
    """In little-endian bit order, whatever the recording's."""
    wakeup_events: int
    bp_type: int
    config1: int
    config2: int
    branch_sample_type: int
    sample_regs_user: int
    sample_stack_user: int
    clockid: int
    sample_regs_intr: int
    aux_watermark: int
    sample_max_stack: int
    reserved: int
    aux_sample_size: int
    aux_action: int
    sig_data: int
    config3: int
    config4: int

    def flag(self, name: str) -> bool:
        return bool(self.flags >> FLAG_NAMES.index(name) & 1)

    def has(self, fields: SampleField) -> bool:
        """Whether samples hold any of `fields`."""
        return bool(self.sample_type & fields.value)

    @property
    def precise_ip(self) -> int:
        return self.flags >> _PRECISE_BIT & 3

    @property
    def inherit(self) -> bool:
        return self.flag("inherit")

    @property
    def sample_id_all(self) -> bool:
        return self.flag("sample_id_all")

    @property
    def is_clock(self) -> bool:
        """An event whose periods are nanoseconds."""
        return self.type == EventType.SOFTWARE and self.config in _CLOCK_CONFIGS

    @property
    def is_dummy(self) -> bool:
        """An event that only carries mappings and other side-band records."""
        return self.type == EventType.SOFTWARE and self.config == _DUMMY_CONFIG

    @property
    def is_bpf_output(self) -> bool:
        return self.type == EventType.SOFTWARE and self.config == _BPF_OUTPUT_CONFIG

    @property
    def is_branch_trace(self) -> bool:
        """One sample for each branch, from `ip` to `addr`, as BTS writes them."""
        return self.type == EventType.HARDWARE and self.config & 0xFF == _BRANCHES_CONFIG and self.sample_period == 1

    @property
    def addr_has_symbol(self) -> bool:
        return self.is_branch_trace or (self.type == EventType.SOFTWARE and self.config in _PAGE_FAULT_CONFIGS)


def parse_attr(raw: bytes, big_endian: bool) -> EventAttr:
    """Fields that an older perf lacks are zero, and those of a newer one are left out."""
    raw = raw[:KNOWN_ATTR_SIZE].ljust(KNOWN_ATTR_SIZE, b"\0")
    attr = EventAttr(*struct.unpack((">" if big_endian else "<") + ATTR_LAYOUT, raw))
    if not big_endian:
        return attr
    # A big-endian compiler allots bit fields from the top, and so precise_ip's two bits come out exchanged.
    flags = int.from_bytes(raw[40:48].translate(_BIT_REVERSED), "little")
    if flags >> _PRECISE_BIT & 3 in (1, 2):
        flags ^= 3 << _PRECISE_BIT
    return attr._replace(flags=flags)


def attr_size_at(data: bytes | memoryview, offset: int, big_endian: bool) -> int:
    """The first perf left the size field zero."""
    return int.from_bytes(data[offset + 4 : offset + 8], "big" if big_endian else "little") or SMALLEST_ATTR_SIZE
