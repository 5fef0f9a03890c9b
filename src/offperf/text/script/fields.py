"""Which fields each event prints: the defaults, `-F`, and what the samples hold."""

from collections.abc import Iterable
from typing import NamedTuple

from offperf.model.errors import UsageError, unknown_name
from offperf.model.scheduling import TIME_EVENTS
from offperf.model.traces import SYNTH_TYPE
from offperf.perfdata.attr import BRANCH_ANY, EventAttr, EventType, SampleField
from offperf.perfdata.recording import Recording


class Field(NamedTuple):
    needs: SampleField | None = None
    record_with: str = ""
    """The `perf record` option that makes samples hold it."""


WAIT_FIELDS = ("state", "waker", "waker_symbol")
"""Only the events that are derived from context switches have these."""
PATH_FIELDS = ("brstackinsn", "brstackinsnlen", "brstackdisasm")
_WEIGHTS = SampleField.WEIGHT | SampleField.WEIGHT_STRUCT
FIELDS = {
    "comm": Field(),
    "pid": Field(SampleField.TID),
    "tid": Field(SampleField.TID),
    "cpu": Field(SampleField.CPU, "--sample-cpu"),
    "misc": Field(),
    "tod": Field(SampleField.TIME, "-T"),
    "time": Field(SampleField.TIME, "-T"),
    "period": Field(),
    "event": Field(),
    **dict.fromkeys(WAIT_FIELDS, Field()),
    "flags": Field(),
    "callindent": Field(),
    "trace": Field(),
    "synth": Field(),
    "addr": Field(SampleField.ADDR, "-d"),
    "data_src": Field(SampleField.DATA_SRC, "-d"),
    "weight": Field(_WEIGHTS, "-W"),
    "ins_lat": Field(SampleField.WEIGHT_STRUCT, "-W"),
    "retire_lat": Field(SampleField.WEIGHT_STRUCT, "-W"),
    "cgroup": Field(SampleField.CGROUP, "--all-cgroups"),
    "ip": Field(SampleField.IP),
    "sym": Field(),
    "symoff": Field(),
    "dso": Field(),
    "dsoff": Field(),
    "srcline": Field(),
    "iregs": Field(SampleField.REGS_INTR, "-I"),
    "uregs": Field(SampleField.REGS_USER, "--user-regs"),
    "brstack": Field(),
    "brstacksym": Field(),
    "brstackoff": Field(),
    "bpf-output": Field(),
    "insnlen": Field(),
    "insn": Field(),
    "disasm": Field(),
    **dict.fromkeys(PATH_FIELDS, Field(SampleField.BRANCH_STACK, "-b")),
    "phys_addr": Field(SampleField.PHYS_ADDR, "--phys-data"),
    "data_page_size": Field(SampleField.DATA_PAGE_SIZE, "--data-page-size"),
    "code_page_size": Field(SampleField.CODE_PAGE_SIZE, "--code-page-size"),
    "ipc": Field(),
    "srccode": Field(),
}
"""In the order in which they print."""

ABSENT_FIELDS = ("brcntr", "machine_pid", "metric", "vcpu")

_OTHER = "other"
_KIND_OF_TYPE = {
    EventType.HARDWARE.value: "hw",
    EventType.SOFTWARE.value: "sw",
    EventType.TRACEPOINT.value: "trace",
    EventType.HW_CACHE.value: "cache",
    EventType.RAW.value: "raw",
    EventType.BREAKPOINT.value: "break",
    SYNTH_TYPE: "synth",
}
_PREFIXES = ("hw", "sw", "trace", "raw", "break", "synth")
_LOCATION = {"ip", "sym", "symoff", "dso"}
_USUAL = {"comm", "tid", "cpu", "time", "period", "event", *_LOCATION}
_MEMORY = {"addr", "data_src", "weight", "ins_lat", "retire_lat", "phys_addr", "data_page_size", "code_page_size"}
_DEFAULTS = {
    **dict.fromkeys(("hw", "cache", "break", _OTHER), _USUAL),
    "sw": _USUAL | {"bpf-output"},
    "trace": {"comm", "tid", "cpu", "time", "event", "trace"},
    "raw": _USUAL | _MEMORY,
    "synth": _USUAL - {"period"} | {"synth"},
}
_ONLY_FOR = {"synth": ("synth",), "trace": ("trace",), "bpf-output": ("sw", "trace")}


class FieldChoice:
    """What the `-F` options ask for, by kind of event."""

    def __init__(self, requests: Iterable[str] = (), also: Iterable[str] = ()) -> None:
        """`also` adds to every kind's defaults."""
        self._fields = {kind: defaults | set(also) for kind, defaults in _DEFAULTS.items()}
        self._asked: dict[str, set[str]] = {}
        for request in requests:
            self._apply(request)

    def _apply(self, request: str) -> None:
        prefix, colon, listed = request.rpartition(":")
        if colon and prefix not in _PREFIXES:
            raise unknown_name("event type", prefix, _PREFIXES)
        entries = [entry.strip() for entry in listed.split(",") if entry.strip()]
        relative = {entry[0] in "+-" for entry in entries}
        if len(relative) > 1:
            remedy = "Either list all the fields, or start each with + or -."
            raise UsageError(f"-F {request} mixes plain fields with + and - ones", remedy=remedy)
        if not entries and not colon:
            raise UsageError("-F needs at least one field", remedy="To hide one kind of event, write as in -F trace:")
        for kind in [prefix] if colon else _DEFAULTS:
            # As in perf, +flags alone leaves the defaults that depend on the samples in force.
            if entries != ["+flags"]:
                self._asked.setdefault(kind, set())
            if True not in relative:
                self._fields[kind], self._asked[kind] = set(), set()
            for entry in entries:
                self._apply_entry(entry, kind, named=bool(colon))

    def _apply_entry(self, entry: str, kind: str, *, named: bool) -> None:
        name = entry[1:] if entry[0] in "+-" else entry
        if name not in FIELDS and name not in ABSENT_FIELDS:
            raise unknown_name("field", name, FIELDS)
        if entry[0] == "-":
            self._fields[kind].discard(name)
            self._asked[kind].discard(name)
        elif name in ABSENT_FIELDS:
            raise UsageError(f"offperf script does not have perf's '{name}' field", remedy="Use perf script for it.")
        elif kind in _ONLY_FOR.get(name, _DEFAULTS):
            self._fields[kind].add(name)
            self._asked.get(kind, set()).add(name)
        elif named:
            raise UsageError(
                f"the '{name}' field is not for {kind}: events", remedy=f"Write -F {_ONLY_FOR[name][0]}:{name}"
            )

    def for_events(self, recording: Recording, *, call_chains: bool) -> list[frozenset[str]]:
        """The fields of each event. An event with none is not printed."""
        attrs_of_kind: dict[str, list[EventAttr]] = {kind: [] for kind in _DEFAULTS}
        for event in recording.events:
            attrs_of_kind[_kind_of(event.attr)].append(event.attr)
        by_kind = {
            kind: self._settle(kind, [attr for attr in attrs if not attr.is_dummy] or attrs, recording, call_chains)
            for kind, attrs in attrs_of_kind.items()
            if attrs
        }
        return [by_kind[_kind_of(event.attr)] for event in recording.events]

    def _settle(self, kind: str, attrs: list[EventAttr], recording: Recording, call_chains: bool) -> frozenset[str]:
        fields, asked = set(self._fields[kind]), self._asked.get(kind, set())
        has_chains = call_chains and any(attr.has(SampleField.CALLCHAIN) for attr in attrs)
        if kind == "trace" and has_chains and kind not in self._asked:
            fields |= _LOCATION
        for name in sorted(fields):
            needs, record_with = FIELDS[name]
            if needs is None or attrs[0].has(needs) or attrs[0].is_dummy:
                continue
            if name not in asked:
                fields.remove(name)
            elif not recording.has(needs):
                remedy = f"Leave out the field{f', or record with {record_with}' if record_with else ''}."
                raise UsageError(f"the samples have no '{name}' to print", path=recording.path, remedy=remedy)
        if (lacking := fields.intersection(WAIT_FIELDS)) and recording.events[0].name not in TIME_EVENTS:
            remedy = "Add --event off-cpu, wall or critical-path."
            raise UsageError(f"the '{min(lacking)}' field is for time derived from context switches", remedy=remedy)
        if "symoff" in asked and "sym" not in fields:
            raise UsageError("the 'symoff' field adds an offset to 'sym', which is not chosen", remedy="Add sym to -F.")
        for name in {"srcline", "srccode"} & fields:
            if "ip" not in fields and kind != "trace":
                raise UsageError(f"the '{name}' field needs 'ip', which is not chosen", remedy="Add ip to -F.")
        filters = (attr.branch_sample_type for attr in attrs if attr.has(SampleField.BRANCH_STACK))
        if fields.intersection(PATH_FIELDS) and any(own and not own & BRANCH_ANY for own in filters):
            cause = "only some kinds of branch were recorded, so the instructions between them are not known"
            raise UsageError(cause, path=recording.path, remedy="Record with -b, or with -j any.")
        if "tod" in fields and recording.features.wall_clock_offset_ns is None:
            cause, remedy = "the recording does not tie its clock to the time of day", "Record with -k CLOCK_MONOTONIC."
            raise UsageError(cause, path=recording.path, remedy=remedy)
        return frozenset(fields | {"dso"} if "dsoff" in fields else fields)

    def asks_for_sym_alone(self, settled: Iterable[frozenset[str]]) -> bool:
        """Whether `sym` was chosen without an address to name, for which perf prints nothing and says nothing."""
        asked = any("sym" in fields for fields in self._asked.values())
        return asked and not any(fields & {"ip", "addr"} for fields in settled)

    def is_default(self, attr: EventAttr) -> bool:
        return _kind_of(attr) not in self._asked


def _kind_of(attr: EventAttr) -> str:
    return _KIND_OF_TYPE.get(attr.type, _OTHER)
