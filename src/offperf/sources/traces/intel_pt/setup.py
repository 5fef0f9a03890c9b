"""How the processor was told to trace, from the event's configuration and what the recorder noted."""

from enum import IntFlag
from typing import NamedTuple

from offperf.model.errors import RecordingError
from offperf.perfdata.attr import EventAttr
from offperf.perfdata.aux_trace import AuxTrace
from offperf.perfdata.container import COPY_AGAIN
from offperf.perfdata.recording import Recording
from offperf.sources.traces.itrace import Itrace


class Control(IntFlag):
    """The event's `config` has the bits of the register IA32_RTIT_CTL."""

    EXPLICIT = 1 << 0
    """Linux's own: without it, branches are traced whatever BRANCHES says."""
    CYC = 1 << 1
    POWER = 1 << 4
    MTC = 1 << 9
    TSC = 1 << 10
    NO_RETURN_COMPRESSION = 1 << 11
    BRANCHES = 1 << 13
    EVENTS = 1 << 31
    NO_TNT = 1 << 55


_MTC_SHIFT_AT = 14


class _Notes(NamedTuple):
    """The words of AUXTRACE_INFO. Older recorders wrote fewer."""

    pmu_type: int
    shift: int
    multiplier: int
    zero_ns: int
    has_zero: int
    tsc_bit: int
    no_return_compression_bit: int
    switch_kind: int
    is_snapshot: int
    is_per_cpu: int
    mtc_bit: int = 0
    mtc_shift_bits: int = 0
    tsc_per_crystal: int = 0
    crystal_per_tsc: int = 0
    cyc_bit: int = 0
    nominal_ratio: int = 0


class Setup(NamedTuple):
    """The fields from `zero_ns` on are those of WalkSettings in native/intel_pt/walker.hpp."""

    attr: EventAttr
    is_snapshot: bool
    zero_ns: int
    multiplier: int
    shift: int
    mtc_shift: int
    tsc_per_crystal: int
    crystal_per_tsc: int
    nominal_ratio: int
    has_mtc: bool
    has_cyc: bool
    has_times: bool
    has_branches: bool
    compresses_returns: bool
    has_kernel: bool
    has_events: bool
    quick: int

    def ns_of_ticks(self, ticks: int) -> int:
        return ticks * self.multiplier >> self.shift

    def ticks_of_ns(self, ns: int) -> int:
        return (ns << self.shift) // self.multiplier if self.multiplier else ns


def setup_of(recording: Recording, trace: AuxTrace, itrace: Itrace) -> Setup:
    words = trace.info_words[: len(_Notes._fields)]
    notes = _Notes(*words) if len(words) >= len(_Notes._fields) - len(_Notes._field_defaults) else None
    attr = next((event.attr for event in recording.events if notes and event.attr.type == notes.pmu_type), None)
    if notes is None or attr is None or notes.shift > 63:
        remedy = f"{COPY_AGAIN} To read only its ordinary samples, pass --no-itrace."
        raise RecordingError("the description of its Intel PT trace is damaged", path=recording.path, remedy=remedy)
    control = attr.config
    has_clock = bool(notes.has_zero and notes.multiplier) and not attr.flag("use_clockid")
    return Setup(
        attr,
        bool(notes.is_snapshot),
        zero_ns=notes.zero_ns,
        multiplier=notes.multiplier,
        shift=notes.shift,
        mtc_shift=control >> _MTC_SHIFT_AT & 15,
        tsc_per_crystal=notes.tsc_per_crystal,
        crystal_per_tsc=notes.crystal_per_tsc,
        nominal_ratio=notes.nominal_ratio,
        has_mtc=bool(control & Control.MTC),
        has_cyc=bool(control & Control.CYC),
        has_times=bool(control & Control.TSC) and has_clock and not itrace.timeless,
        has_branches=bool(control & Control.BRANCHES or not control & Control.EXPLICIT),
        compresses_returns=not control & Control.NO_RETURN_COMPRESSION,
        has_kernel=not attr.flag("exclude_kernel"),
        has_events=bool(control & Control.EVENTS),
        # Without TNT packets the code cannot be followed.
        quick=itrace.quick or int(bool(control & Control.NO_TNT)),
    )
