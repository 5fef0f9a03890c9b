"""An event's `perf_event_attr`, spelled out as `evlist -v` and the header show it."""

from collections.abc import Sequence

from offperf.perfdata.attr import FLAG_NAMES, EventAttr, EventType, SampleField
from offperf.perfdata.recording import Recording
from offperf.perfdata.units import c_hex

# perf lists the sample fields in this order, which is not that of their bits.
_SAMPLE_FIELDS = (
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER IDENTIFIER "
    "REGS_INTR DATA_SRC WEIGHT PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT TRANSACTION"
)
_READ_FORMATS = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST"
_BRANCH_TYPES = (
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP CALL NO_FLAGS "
    "NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS"
)
_HARDWARE = (
    "CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS BRANCH_MISSES BUS_CYCLES "
    "STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES"
)
_SOFTWARE = (
    "CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN PAGE_FAULTS_MAJ "
    "ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES"
)
_TYPE_NAMES: dict[int, str] = {
    EventType.HARDWARE: "PERF_TYPE_HARDWARE",
    EventType.SOFTWARE: "software",
    EventType.TRACEPOINT: "tracepoint",
    EventType.HW_CACHE: "PERF_TYPE_HW_CACHE",
    EventType.RAW: "PERF_TYPE_RAW",
    EventType.BREAKPOINT: "breakpoint",
}


def attr_settings(attr: EventAttr, recording: Recording) -> list[tuple[str, str]]:
    """Each setting that is not zero, with its name. PMUs and tracepoints are named from the recording."""
    type_name = dict(recording.features.pmu_names).get(attr.type) or _TYPE_NAMES.get(attr.type)
    flags = {name: attr.precise_ip if name == "precise_ip" else int(attr.flag(name)) for name in FLAG_NAMES if name}
    settings: dict[str, int | str] = {
        "type": _explained(str(attr.type), type_name),
        "size": attr.size,
        "config": _explained(c_hex(attr.config), _config_name(attr, recording)),
        "{ sample_period, sample_freq }": attr.sample_period,
        "sample_type": "|".join(name for name in _SAMPLE_FIELDS.split() if attr.has(SampleField[name])),
        "read_format": _bit_names(attr.read_format, _READ_FORMATS.split()),
        **flags,
        "{ wakeup_events, wakeup_watermark }": attr.wakeup_events,
        "bp_type": attr.bp_type,
        "{ bp_addr, config1 }": attr.config1 and hex(attr.config1),
        "{ bp_len, config2 }": attr.config2 and hex(attr.config2),
        "branch_sample_type": _bit_names(attr.branch_sample_type, _BRANCH_TYPES.split()),
        "sample_regs_user": attr.sample_regs_user and hex(attr.sample_regs_user),
        "sample_stack_user": attr.sample_stack_user,
        "clockid": attr.clockid,
        "sample_regs_intr": attr.sample_regs_intr and hex(attr.sample_regs_intr),
        "aux_watermark": attr.aux_watermark,
        "sample_max_stack": attr.sample_max_stack,
        "aux_sample_size": attr.aux_sample_size,
        "sig_data": attr.sig_data,
        "config3": attr.config3 and hex(attr.config3),
        "config4": attr.config4 and hex(attr.config4),
    }
    return [(name, str(value)) for name, value in settings.items() if value]


def _explained(number: str, name: str | None) -> str:
    return f"{number} ({name})" if name else number


def _bit_names(bits: int, names: Sequence[str]) -> str:
    return "|".join(name for bit, name in enumerate(names) if bits >> bit & 1)


def _constant(prefix: str, names: str, index: int) -> str | None:
    choices = names.split()
    return f"PERF_COUNT_{prefix}_{choices[index]}" if index < len(choices) else None


def _config_name(attr: EventAttr, recording: Recording) -> str | None:
    match attr.type:
        case EventType.HARDWARE:
            return _constant("HW", _HARDWARE, attr.config)
        case EventType.SOFTWARE:
            return _constant("SW", _SOFTWARE, attr.config)
        case EventType.TRACEPOINT:
            return recording.features.trace_formats.name_of(attr.config)
        case EventType.HW_CACHE:
            parts = [
                _constant("HW_CACHE_RESULT", "ACCESS MISS", attr.config >> 16 & 0xFF),
                _constant("HW_CACHE_OP", "READ WRITE PREFETCH", attr.config >> 8 & 0xFF),
                _constant("HW_CACHE", "L1D L1I LL DTLB ITLB BPU NODE", attr.config & 0xFF),
            ]
            return " | ".join(filter(None, parts)) if all(parts) else None
    return None
