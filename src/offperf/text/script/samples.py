"""The line, or lines, of each sample of one event."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, U64, group_rows
from offperf.model.escaping import one_line
from offperf.model.strings import (
    Part,
    Strings,
    Text,
    Walk,
    decimal,
    encode_name,
    hexadecimal,
    render,
    without_forged_lines,
)
from offperf.model.traces import SYNTH_TYPE, TraceEvent
from offperf.perfdata.attr import EventAttr, EventType, SampleField
from offperf.perfdata.records import RecordType
from offperf.perfdata.sample_fields import SampleFields
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.tracepoints import kernel_names
from offperf.text.script import payloads, traces
from offperf.text.script.addresses import AddressText
from offperf.text.script.branches import BRANCH_FIELDS, branch_stacks
from offperf.text.script.fields import PATH_FIELDS, WAIT_FIELDS
from offperf.text.script.options import ScriptOptions
from offperf.text.script.parts import choose, per_distinct
from offperf.text.script.prefix import Origins, Prefix

if TYPE_CHECKING:
    from offperf.analysis.sampled_code import CodeReader
    from offperf.perfdata.tracepoints.event_format import TraceFormat
    from offperf.text.script.branch_paths import BranchPaths
    from offperf.text.script.code import SourceCode

CODE_FIELDS = frozenset(("insn", "insnlen", "disasm"))


class EventPrinter:
    """What the text and the JSON of an event's samples both need."""

    def __init__(self, profile: ResolvedProfile, event: int, addresses: AddressText) -> None:
        self.profile = profile
        self.event = profile.recording.events[event]
        self.layout = profile.recording.layout_of(event)
        self.fields = addresses.fields
        self.options = addresses.options
        self.addresses = addresses
        self.with_chain = prints_chain(self.layout, self.fields, self.options)
        is_synth, is_recorded = self.event.attr.type == SYNTH_TYPE, event < len(profile.recorded.recording.events)
        self._has_packets = is_synth and not is_recorded
        if is_synth and is_recorded and "synth" in self.fields:
            message = f"the synth field of {self.event.name} is left out, since perf inject has decoded that trace"
            remedy = "Give the recording as perf record wrote it."
            profile.diagnostics.add("synth-injected", message, path=profile.recording.path, remedy=remedy)

    def parts(self, found: Aggregate, shown_time_ns: U64) -> list[Part]:
        raise NotImplementedError

    def chains(self, found: Aggregate, spell: Callable[[I32], Strings]) -> Walk:
        table = self.addresses.texts("chain", spell).current()
        return Walk(table, np.ascontiguousarray(found.rows.stack), *found.tree)

    def own_frames(self, found: Aggregate, style: str, spell: Callable[[I32], list[Part]]) -> Text:
        return self.addresses.texts(style, lambda ids: render(spell(ids), len(ids))).at(found.own_frame)

    @cached_property
    def code(self) -> "CodeReader":
        from offperf.analysis.sampled_code import CodeReader

        return CodeReader(self.profile)

    @cached_property
    def paths(self) -> "BranchPaths":
        from offperf.text.script.branch_paths import BranchPaths

        return BranchPaths(self.profile, self.code, self.fields, self.options)

    @cached_property
    def source(self) -> "SourceCode":
        from offperf.text.script.code import SourceCode

        return SourceCode(self.profile)

    @property
    def shows_addr(self) -> bool:
        by_default = self.event.attr.is_branch_trace and self.options.fields.is_default(self.event.attr)
        return "addr" in self.fields or (by_default and self.event.attr.has(SampleField.ADDR))

    @property
    def shows_synth(self) -> bool:
        return "synth" in self.fields and self._has_packets

    @property
    def is_trace_error(self) -> bool:
        return self._has_packets and self.event.attr.config == TraceEvent.ERRORS

    @property
    def shows_trace(self) -> bool:
        return (
            "trace" in self.fields and self.event.attr.type == EventType.TRACEPOINT and self.layout.has(SampleField.RAW)
        )

    @cached_property
    def trace_format(self) -> "TraceFormat | None":
        formats = self.profile.recording.features.trace_formats
        found = formats.for_event(self.event.attr.config)
        problem = (formats.damage or "the recording lacks its format") if found is None else found.problem
        if problem:
            instead = "no fields" if found is None else "field=value"
            message = f"{self.event.name} is printed with {instead}: {problem}"
            self.profile.diagnostics.add("trace-format", message, path=self.profile.recording.path)
        return found

    def trace_text(self, samples: SampleBatch, values: SampleFields) -> Strings:
        if self.trace_format is None:
            return render([], samples.size)
        namer = partial(kernel_names, self.profile, samples.epoch.item(-1))
        return self.trace_format.text(values.data, *values.raw, namer)

    def waits(self, samples: SampleBatch) -> list[tuple[str, list[str], I32]]:
        if self.fields.isdisjoint(WAIT_FIELDS):
            return []
        from offperf.text.script.waits import wait_fields

        return list(wait_fields(self.profile, samples, self.fields))

    def origins(self, samples: SampleBatch, shown_time_ns: U64) -> Origins:
        threads, thread = self.profile.threads, samples.thread
        return Origins(
            comm=threads.comm.take(thread),
            pid=threads.pid.take(thread),
            tid=threads.tid.take(thread),
            cpu=samples.cpu,
            misc=samples.misc,
            record_type=np.broadcast_to(np.uint16(RecordType.SAMPLE), samples.size),
            time_ns=samples.time_ns,
            shown_time_ns=shown_time_ns,
        )


class SampleLines(EventPrinter):
    def parts(self, found: Aggregate, shown_time_ns: U64) -> list[Part]:
        samples, values = found.rows, self.profile.fields(found.rows)
        if self.is_trace_error:
            return traces.error_lines(self.profile, samples)
        parts = self._prefix.parts(self.origins(samples, shown_time_ns))
        if "period" in self.fields:
            parts += [decimal(samples.period, 10), b" "]
        if "event" in self.fields:
            parts.append(self._event_name)
        for _, values_of_field, ids in self.waits(samples):
            parts += [choose(map(one_line, values_of_field), ids), b" "]
        if "flags" in self.fields:
            parts.append(traces.flags_field(samples))
        parts += self._branch(found, values) if self.event.attr.is_branch_trace else self._sample(found, values)
        parts.append(b"\n")
        if "srccode" in self.fields:
            parts.append(self.source.parts(samples))
        return parts

    def _branch(self, found: Aggregate, values: SampleFields) -> list[Part]:
        samples = found.rows
        parts = self._call_indent.parts(samples, values.addr) if "callindent" in self.fields else []
        parts += self._location(found)
        if self.shows_addr:
            parts += [b" => ", *self._addr(samples, values)]
        if "ipc" in self.fields:
            parts += traces.ipc_field(samples)
        if not self.with_chain:
            parts += self._source_line(found)
        return parts + self._instruction(samples)

    def _sample(self, found: Aggregate, values: SampleFields) -> list[Part]:
        fields, samples, buffer = self.fields, found.rows, values.buffer
        parts: list[Part] = []
        if self.shows_trace:
            own_breaks = self.trace_format.line_breaks if self.trace_format else 0
            parts.append(without_forged_lines(self.trace_text(samples, values), own_breaks))
        if self.shows_synth:
            parts.append(traces.synth_field(self.event.attr, samples))
        if self.shows_addr:
            parts += self._addr(samples, values)
        if "data_src" in fields:
            parts += self._data_sources.parts(values.data_src)
        parts += [decimal(getattr(values, name), 16) for name in ("weight", "ins_lat", "retire_lat") if name in fields]
        if "cgroup" in fields:
            paths = self.profile.cgroups()
            parts.append(per_distinct(lambda cgroup: f" {one_line(paths.get(cgroup, 'unknown'))}", values.cgroup))
        parts += self._location(found)
        if "iregs" in fields:
            parts.append(payloads.registers(buffer, self.profile.arch, self.layout.sample_regs_intr, values.intr_regs))
        if "uregs" in fields:
            parts.append(payloads.registers(buffer, self.profile.arch, self.layout.sample_regs_user, values.user_regs))
        if fields.intersection(BRANCH_FIELDS):
            parts.append(branch_stacks(self.profile, samples, values.branches, fields, self.addresses))
        if "bpf-output" in fields and self.event.attr.is_bpf_output:
            parts.append(Strings.of(map(payloads.bpf_output, payloads.raw_bytes(buffer, values.raw))))
        parts += self._instruction(samples)
        if fields.intersection(PATH_FIELDS):
            parts += self.paths.of(samples)
        if "phys_addr" in fields:
            parts.append(hexadecimal(values.phys_addr, 16))
        sizes = (name for name in ("data_page_size", "code_page_size") if name in fields)
        parts += [per_distinct(payloads.page_size, values.column(name)) for name in sizes]
        return parts + (traces.ipc_field(samples) if "ipc" in fields else [])

    def _location(self, found: Aggregate) -> list[Part]:
        addresses = self.addresses
        if self.with_chain:
            return [b"\n", self.chains(found, addresses.chain_lines)]
        if "ip" not in self.fields:
            return []
        parts: list[Part] = [self.own_frames(found, "sample", addresses.sample_text)]
        return parts if self.event.attr.is_branch_trace else parts + self._source_line(found)

    def _source_line(self, found: Aggregate) -> list[Part]:
        return [self.own_frames(found, "line", self.addresses.source_lines)] if "srcline" in self.fields else []

    def _addr(self, samples: SampleBatch, values: SampleFields) -> list[Part]:
        address = hexadecimal(values.addr, 16)
        if not self.event.attr.addr_has_symbol or not {"sym", "dso"} & self.fields:
            return [address]
        locations = self.profile.locate(samples, values.addr)
        groups = group_rows(locations)
        distinct = locations[groups.first_row]
        names = render([*self.addresses.named(distinct), *self.addresses.dso(distinct)], len(distinct))
        return [address, Text(names, groups.of_row)]

    def _instruction(self, samples: SampleBatch) -> list[Part]:
        if not self.fields & CODE_FIELDS:
            return []
        from offperf.text.script.code import instruction_fields

        return [instruction_fields(self.code, samples, self.fields)]

    @cached_property
    def _event_name(self) -> bytes:
        width = max(len(encode_name(one_line(event.name))) for event in self.profile.recording.events)
        return encode_name(one_line(self.event.name)).rjust(width) + b": "

    @cached_property
    def _prefix(self) -> Prefix:
        return prefix_for(self.profile, self.event.attr, self.fields, self.options)

    @cached_property
    def _call_indent(self) -> traces.CallIndent:
        return traces.CallIndent(self.profile, self.addresses)

    @cached_property
    def _data_sources(self) -> payloads.DataSources:
        return payloads.DataSources()


def prints_chain(attr: EventAttr, fields: frozenset[str], options: ScriptOptions) -> bool:
    return options.call_chains and "ip" in fields and attr.has(SampleField.CALLCHAIN)


def prefix_for(profile: ResolvedProfile, attr: EventAttr, fields: frozenset[str], options: ScriptOptions) -> Prefix:
    heads_a_chain = prints_chain(attr, fields, options)
    return Prefix(
        fields, options, profile.comms, profile.recording.features.wall_clock_offset_ns or 0, pad_comm=not heads_a_chain
    )
