"""The name that perf makes up for an event when the recording stores none."""

from offperf.perfdata.attr import EventAttr, EventType

_HARDWARE = (
    *("cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses", "bus-cycles"),
    *("stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"),
)
_SOFTWARE = (
    *("cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults"),
    *("major-faults", "alignment-faults", "emulation-faults", "dummy", "bpf-output", "cgroup-switches"),
)
_CACHES = ("L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node")
_CACHE_ACCESSES = ("loads", "stores", "prefetches")
_CACHE_MISSES = ("load-misses", "store-misses", "prefetch-misses")


def default_event_name(attr: EventAttr) -> str:
    match attr.type:
        case EventType.HARDWARE:
            base = _pick(_HARDWARE, attr.config & 0xFFFFFFFF, "unknown-hardware")
        case EventType.SOFTWARE:
            base = _pick(_SOFTWARE, attr.config, "unknown-software")
        case EventType.HW_CACHE:
            operations = _CACHE_MISSES if attr.config >> 16 & 0xFF else _CACHE_ACCESSES
            cache = _pick(_CACHES, attr.config & 0xFF, "unknown-cache")
            base = f"{cache}-{_pick(operations, attr.config >> 8 & 0xFF, 'unknown')}"
        case EventType.RAW:
            base = f"raw {attr.config:#x}"
        case EventType.BREAKPOINT:
            base = f"mem:{attr.config1:#x}:" + "".join(c for bit, c in enumerate("rwx") if attr.bp_type >> bit & 1)
        case EventType.TRACEPOINT:
            return "unknown tracepoint"
        case _:
            return f"unknown attr type: {attr.type}"
    modifiers = _modifiers(attr)
    return f"{base}:{modifiers}" if modifiers else base


def _pick(names: tuple[str, ...], index: int, fallback: str) -> str:
    return names[index] if index < len(names) else fallback


def _modifiers(attr: EventAttr) -> str:
    def counted(**letters: str) -> str:
        return "".join(letter for level, letter in letters.items() if not attr.flag(f"exclude_{level}"))

    levels = counted(kernel="k", user="u", hv="h")
    narrowed = levels != "kuh"
    # perf leaves guests out by default only for a narrowed or precise event, and spells out any departure from that.
    spelled_out = attr.flag("exclude_host") or attr.flag("exclude_guest") == (narrowed or attr.precise_ip > 0)
    return (levels if narrowed else "") + "p" * attr.precise_ip + (counted(host="H", guest="G") if spelled_out else "")
