"""Writes recordings of things that start and end."""

import json

from offperf.perfdata.attr import SampleField
from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType
from support.builder import BASIC, MARK_KERNEL, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.tracepoints import EVENT_ID, payload, tracing_data_of

KERNEL_TEXT = 0xFFFFFFFF81000000
_FUNCTION_SIZE = 0x100

SYSTEM_CALLS = {
    "raw_syscalls:sys_enter": {"long id": "q"},
    "raw_syscalls:sys_exit": {"long id": "q", "long ret": "q"},
}
LOCKS = {
    "lock:contention_begin": {"void * lock_addr": "Q", "unsigned int flags": "I"},
    "lock:contention_end": {"void * lock_addr": "Q", "int ret": "i"},
}


def probes(*functions, group="probe_prog"):
    entry, leave = {"unsigned long __probe_ip": "Q"}, {"unsigned long __probe_ret_ip": "Q", "s64 arg1": "q"}
    return {f"{group}:{name}{end}": fields for name in functions for end, fields in (("", entry), ("__return", leave))}


class Traced(RecordingBuilder):
    """`tracepoints` gives each name its fields. Stacks are lists of kernel functions, innermost first."""

    def __init__(self, tracepoints, **options):
        fields = BASIC | SampleField.RAW | SampleField.CPU | SampleField.CALLCHAIN
        events = [EventSpec(name, fields, type=2, config=number) for number, name in enumerate(tracepoints, EVENT_ID)]
        super().__init__(events=events, **options)
        self.tracepoints, self.order, self.symbols = tracepoints, ">" if self.big_endian else "<", {"_text": 0}
        formats = {name: (fields, '""') for name, fields in tracepoints.items()}
        self.features[Feature.TRACING_DATA] = tracing_data_of(formats, order=self.order)
        self.kernel(KERNEL_TEXT, 1 << 20)
        self.comm("prog")

    def address_of(self, symbol):
        return KERNEL_TEXT + self.symbols.setdefault(symbol, len(self.symbols) * _FUNCTION_SIZE)

    def hit(self, name, time_ns, *values, stack=("tracer",), **where):
        event, full = next((n, full) for n, full in enumerate(self.tracepoints) if name == full.partition(":")[2])
        chain = [self.address_of(function) + 0x10 for function in stack]
        tid = where.get("tid", where.get("pid", self.pid))
        raw = self.pack("i", tid) + payload(self.tracepoints[full], *values, order=self.order)[4:]
        self.sample(chain[0], time_ns, event=event, raw=raw, chain=[MARK_KERNEL, *chain], **where)

    def call(self, number, start_ns, end_ns, result=0, **where):
        self.hit("sys_enter", start_ns, number, **where)
        self.hit("sys_exit", end_ns, number, result, **where)

    def lose_records(self, time_ns):
        self.side(RecordType.LOST, self.words([100, 2]), time_ns)

    def options(self, directory):
        """Writes the recording and its kallsyms."""
        listed = {**self.symbols, "_stext": 0, "_etext": 1 << 20}
        (directory / "kallsyms").write_text("".join(f"{KERNEL_TEXT + at:x} T {name}\n" for name, at in listed.items()))
        return "-i", self.write(directory), "--kallsyms", directory / "kallsyms"

    def spans(self, directory, *options):
        return json.loads(run_offperf("spans", "--json", *self.options(directory), *options).stdout)

    def totals(self, directory, *options):
        """By name: the count, the total and how many are partial."""
        rows = self.spans(directory, *options)["spans"]
        return {row["name"]: (row["count"], row["total_ns"], row["partial"]) for row in rows}
