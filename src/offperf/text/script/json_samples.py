"""Samples as JSON objects. docs/script.md lists the members."""

import json
from functools import cached_property

import numpy as np

from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, U64, group_rows
from offperf.model.diagnostics import Cause
from offperf.model.strings import Part, Strings, Text, decimal, encode_name, hexadecimal, render
from offperf.model.traces import SYNTH_TYPE, BranchFlag, Trouble
from offperf.perfdata.sample_fields import Registers, SampleFields
from offperf.text.script import payloads, traces
from offperf.text.script.branches import BRANCH_FIELDS, branch_locations, branch_type
from offperf.text.script.json_values import address, array, boolean, key, number, origin_members, quoted, runs_as_arrays
from offperf.text.script.parts import GrowingTexts, choose, only_where, per_distinct, texts_of
from offperf.text.script.samples import CODE_FIELDS, EventPrinter

_NUMBERS = ("weight", "ins_lat", "retire_lat", "data_page_size", "code_page_size")


class SampleObjects(EventPrinter):
    def parts(self, found: Aggregate, shown_time_ns: U64) -> list[Part]:
        fields, profile, samples = self.fields, self.profile, found.rows
        values = profile.fields(samples)
        wall_offset_ns = profile.recording.features.wall_clock_offset_ns
        parts = [
            b'{"type":"trace_error"' if self.is_trace_error else b'{"type":"sample"',
            *origin_members(self.origins(samples, shown_time_ns), fields, self._comms.current(), wall_offset_ns),
        ]
        if "period" in fields:
            parts += number("period", samples.period)
        if "event" in fields:
            parts.append(key("event") + json.dumps(self.event.name).encode())
        for name, texts, ids in self.waits(samples):
            parts += [key(name), choose(map(json.dumps, texts), ids)]
        if "ip" in fields:
            parts.append(self.own_frames(found, "sample", self._own_members))
        if self.with_chain:
            chain = self.chains(found, self._chain_items)
            parts += [key("stack"), *array(render([chain], samples.size))]
        if self.shows_addr:
            parts += address("addr", values.addr)
            if self.event.attr.addr_has_symbol and {"sym", "dso"} & fields:
                parts += [key("target"), self._objects(profile.locate(samples, values.addr), fields)]
        if self.shows_trace:
            parts += self._trace(samples, values)
        if fields.intersection(BRANCH_FIELDS):
            parts += self._branches(samples, values)
        return [*parts, *self._decoded(samples), *self._payload(values), *self._code(samples), b"}\n"]

    def _decoded(self, samples: SampleBatch) -> list[Part]:
        """The members that only the samples of a branch trace have."""
        fields, extra, attr = self.fields, samples.extra, self.event.attr
        if "depth" not in extra or self.event.ids:
            return []
        if self.is_trace_error:
            return [key("error"), per_distinct(lambda trouble: f'"{Trouble(trouble).name.lower()}"', extra["payload"])]
        parts: list[Part] = []
        if "flags" in fields:
            names = per_distinct(lambda flags: json.dumps(BranchFlag(flags).words), extra["flags"])
            parts += [key("flags"), names]
        if "callindent" in fields and attr.is_branch_trace:
            parts += number("depth", extra["depth"])
        if "ipc" in fields and attr.type != SYNTH_TYPE:
            parts += [
                part for name in ("instructions", "cycles") for part in number(name, extra[name], extra["cycles"] > 0)
            ]
        if self.shows_synth:
            packets = (extra["payload"], extra["payload_rest"])
            parts += [key("synth"), per_distinct(lambda *raw: json.dumps(traces.payload_members(attr, *raw)), *packets)]
        return parts

    def _payload(self, values: SampleFields) -> list[Part]:
        fields = self.fields
        parts = [part for name in _NUMBERS if name in fields for part in number(name, getattr(values, name))]
        if "phys_addr" in fields:
            parts += address("phys_addr", values.phys_addr)
        if "data_src" in fields:
            parts += [key("data_src"), per_distinct(_data_source, values.data_src)]
        if "cgroup" in fields:
            paths = self.profile.cgroups()
            parts += [key("cgroup"), per_distinct(lambda id_: json.dumps(paths.get(id_)), values.cgroup)]
        if "iregs" in fields:
            parts += self._registers(values, "iregs", self.layout.sample_regs_intr, values.intr_regs)
        if "uregs" in fields:
            parts += self._registers(values, "uregs", self.layout.sample_regs_user, values.user_regs)
        if "bpf-output" in fields and self.event.attr.is_bpf_output:
            parts += [
                key("bpf_output"),
                quoted(raw.hex() for raw in payloads.raw_bytes(values.buffer, values.raw)),
            ]
        return parts

    def _registers(self, values: SampleFields, name: str, mask: int, found: Registers) -> list[Part]:
        present = found.offsets != 0
        members: list[Part] = [b'{"abi":', per_distinct(str, found.abi[present])]
        for register, content in payloads.register_columns(
            values.buffer, self.profile.arch, mask, found.offsets[present]
        ):
            members += address(register, content)
        return [key(name), only_where(present, members), choose(("null", "}"), present)]

    def _branches(self, samples: SampleBatch, values: SampleFields) -> list[Part]:
        branches = values.branches
        asked = {"brstacksym": {"sym", "symoff"}, "brstackoff": {"dso", "dsoff"}}
        fields = self.fields.union(*(extra for name, extra in asked.items() if name in self.fields))
        source, target = branch_locations(self.profile, samples, branches)
        item = [
            *(b'{"from":', self._objects(source, fields), key("to"), self._objects(target, fields)),
            key("mispredicted"),
            choose(("null", "true", "false"), np.where(branches.predicted, 2, branches.mispredicted)),
            *boolean("in_transaction", branches.in_transaction),
            *boolean("aborted", branches.aborted),
            *number("cycles", branches.cycles),
            *(key("kind") + b'"', branch_type(branches), b'"}'),
        ]
        return [key("branches"), *runs_as_arrays(item, branches.starts)]

    def _code(self, samples: SampleBatch) -> list[Part]:
        parts: list[Part] = []
        if self.fields & CODE_FIELDS:
            found, of_sample = self.code.instructions(samples)
            facts = [
                entry and {"insnlen": len(entry[0].code), "insn": entry[0].code.hex(), "disasm": entry[1]}
                for entry in found
            ]
            for name in sorted(self.fields & CODE_FIELDS):
                parts += [key(name), choose((json.dumps(fact and fact[name]) for fact in facts), of_sample)]
        if "srccode" in self.fields:
            parts += [
                key("srccode"),
                per_distinct(lambda *place: json.dumps(self.source.line(*place)), *self.source.places(samples)),
            ]
        return parts

    def _trace(self, samples: SampleBatch, values: SampleFields) -> list[Part]:
        trace_format = self.trace_format
        if trace_format is None:
            return []
        parts: list[Part] = [key("trace"), quoted(self.trace_text(samples, values).tolist()), key("fields")]
        own = [name for name, field in trace_format.fields.items() if not field.is_common]
        for index, name in enumerate(own):
            column = trace_format.column(name, values.data, *values.raw)
            parts.append(f"{',' if index else '{'}{json.dumps(name)}:".encode())
            if not isinstance(column, Strings):
                parts += [decimal(column)] if column.ndim == 1 else [Strings.of(map(json.dumps, column.tolist()))]
            elif trace_format.fields[name].is_string:
                parts.append(quoted(column.tolist()))
            else:
                parts.append(quoted(encode_name(text).hex() for text in column.tolist()))
        return [*parts, b"}" if own else b"{}"]

    def _members(self, locations: I32, functions: I32 | None, fields: frozenset[str]) -> list[Part]:
        """All but `ip`."""
        symbols = self.profile.symbols
        parts: list[Part] = []
        if "sym" in fields:
            functions = symbols.function_of(locations) if functions is None else functions
            parts += [
                key("symbol"),
                per_distinct(lambda f: json.dumps(symbols.functions[f].name if f >= 0 else None), functions),
            ]
            if "symoff" in fields:
                parts += number("symbol_offset", symbols.symbol_offset_of(locations), functions >= 0)
            causes = symbols.cause_of(locations[functions < 0])
            parts.append(only_where(functions < 0, [key("unresolved"), per_distinct(_cause_name, causes)]))
        if "dso" in fields:
            binaries = symbols.binary_of(locations)
            parts += [
                key("dso"),
                per_distinct(lambda b: json.dumps(self.addresses.dso_name(b) if b >= 0 else None), binaries),
            ]
            if "dsoff" in fields:
                parts += address("dso_offset", symbols.file_offset_of(locations))
        return parts

    def _frame_members(self, ids: I32, functions: I32) -> list[Part]:
        frames = self.addresses.frames
        parts = self._members(frames.location[ids], functions, self.fields)
        if "srcline" in self.fields:
            files = per_distinct(
                lambda file: json.dumps(self.addresses.source_path(file) if file >= 0 else None), frames.file[ids]
            )
            parts += [key("file"), files, *number("line", frames.line[ids], frames.file[ids] >= 0)]
        return parts

    def _ip(self, locations: I32) -> list[Part]:
        return [b'{"ip":"0x', hexadecimal(self.profile.locations.runtime_addr[locations]), b'"']

    def _objects(self, locations: I32, fields: frozenset[str]) -> Text:
        groups = group_rows(locations)
        distinct = locations[groups.first_row]
        return Text(
            render([*self._ip(distinct), *self._members(distinct, None, fields), b"}"], len(distinct)), groups.of_row
        )

    def _chain_items(self, ids: I32) -> Strings:
        frames = self.addresses.frames
        members = self._frame_members(ids, frames.function[ids])
        return render(
            [b",", *self._ip(frames.location[ids]), *members, *boolean("inlined", frames.inlined[ids]), b"}"], len(ids)
        )

    def _own_members(self, ids: I32) -> list[Part]:
        frames = self.addresses.frames
        ip = address("ip", self.profile.locations.runtime_addr[frames.location[ids]])
        return [*ip, *self._frame_members(ids, frames.symbol[ids])]

    @cached_property
    def _comms(self) -> GrowingTexts:
        return texts_of(self.profile.comms, json.dumps)


def _cause_name(cause: int) -> str:
    return json.dumps(Cause(cause).name.lower())


def _data_source(value: int) -> str:
    from offperf.perfdata.memory_source import MemorySource

    parts = {name: text.strip() for name, text in MemorySource.decode(value)._asdict().items()}
    return json.dumps({"value": hex(value), **parts}, separators=(",", ":"))
