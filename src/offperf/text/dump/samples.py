"""The decoded parts of sample records."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from offperf.arch.registers import names_in_mask
from offperf.model.batch import SampleBatch
from offperf.model.strings import render
from offperf.perfdata.attr import BRANCH_CALL_STACK, EventAttr, SampleField
from offperf.perfdata.fields import FieldReader
from offperf.perfdata.records import record_at
from offperf.perfdata.units import c_hex
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.branches import SPECULATION, branch_type
from offperf.text.script.payloads import page_size

_Lines: TypeAlias = Iterator[str]

_COLUMNS = (
    *("ip", "addr", "period", "chain_at", "chain_count", "branch_counters_at", "counter_value_at"),
    *("user_regs_abi", "user_regs_at", "intr_regs_abi", "intr_regs_at", "user_stack_at", "user_stack_size"),
    *("data_src", "phys_addr", "data_page_size", "code_page_size", "transaction"),
)
_ABI_NAMES = {1: "32-bit", 2: "64-bit"}
_USER_MARKER = 2**64 - 512
_TIME_ENABLED, _TIME_RUNNING, _ID, _GROUP, _LOST = (1 << bit for bit in range(5))


def sample_details(profile: ResolvedProfile, samples: SampleBatch) -> Iterator[str]:
    """What follows `PERF_RECORD_SAMPLE` for each."""
    block = _Block(profile, samples)
    return ("".join(f"{line}\n" for line in block.lines(index)) for index in range(samples.size))


def _numbered(words: Sequence[int]) -> _Lines:
    return (f"..... {index:2}: {word:016x}" for index, word in enumerate(words))


class _Block:
    def __init__(self, profile: ResolvedProfile, samples: SampleBatch) -> None:
        self._profile = profile
        self._samples = samples
        self._fields = fields = profile.fields(samples)
        self._columns = {name: fields.column(name).tolist() for name in _COLUMNS}
        self._weights = np.column_stack([fields.weight, fields.ins_lat, fields.retire_lat]).tolist()
        self._branch_types = render([branch_type(fields.branches)], len(fields.branches.source)).tolist()

    def lines(self, index: int) -> _Lines:
        columns, threads = self._samples, self._profile.threads
        value = {name: column[index] for name, column in self._columns.items()}
        attr, thread = self._profile.recording.layout_of(columns.event.item(index)), columns.thread.item(index)
        yield (
            f"(IP, {columns.misc.item(index):#x}): {threads.pid[thread]}/{threads.tid[thread]}: {c_hex(value['ip'])} "
            f"period: {value['period']} addr: {c_hex(value['addr'])}"
        )
        if attr.has(SampleField.CALLCHAIN):
            yield from self._chain(index, self._words(value["chain_at"], value["chain_count"]), attr)
        if attr.has(SampleField.BRANCH_STACK):
            yield from self._branches(index, attr, value["branch_counters_at"])
        for kind, mask in (("user", attr.sample_regs_user), ("intr", attr.sample_regs_intr)):
            yield from self._registers(kind, mask, value[f"{kind}_regs_abi"], value[f"{kind}_regs_at"])
        if attr.has(SampleField.STACK_USER):
            # perf gives the offset of the dump's size word, which only a dump that is there can tell.
            offset = max(value["user_stack_at"] - 8 - columns.extra["record_offset"].item(index), 0)
            yield f"... ustack: size {value['user_stack_size']}, offset {offset:#x}"
        yield from self._memory(index, value, attr)
        if attr.has(SampleField.READ):
            yield from self._counters(
                value["counter_value_at"], attr.read_format, columns.extra["record_offset"].item(index)
            )

    def _words(self, offset: int, count: int) -> tuple[int, ...]:
        buffer = self._fields.buffer
        return FieldReader(buffer.data[offset : offset + 8 * count].tobytes(), buffer.big_endian).words(count)

    def _branch_rows(self, index: int) -> range:
        return range(*self._fields.branches.starts[index : index + 2].tolist())

    def _calls(self, index: int) -> list[int]:
        """An LBR call stack: the newest call's target, then the source of each call."""
        branches, rows = self._fields.branches, self._branch_rows(index)
        return [*map(branches.target.item, rows[:1]), *map(branches.source.item, rows)]

    def _chain(self, index: int, chain: tuple[int, ...], attr: EventAttr) -> _Lines:
        if attr.branch_sample_type & BRANCH_CALL_STACK and _USER_MARKER in chain and (calls := self._calls(index)):
            joined = [*chain[: chain.index(_USER_MARKER) + 1], *calls]
            yield f"... LBR call chain: nr:{len(joined)}"
            yield from _numbered(joined)
        yield f"... FP chain: nr:{len(chain)}"
        yield from _numbered(chain)

    def _branches(self, index: int, attr: EventAttr, counters_at: int) -> _Lines:
        rows = self._branch_rows(index)
        if attr.branch_sample_type & BRANCH_CALL_STACK:
            yield f"... branch callstack: nr:{len(rows) + 1}"
            yield from _numbered(self._calls(index))
        else:
            yield f"... branch stack: nr:{len(rows)}"
            yield from (f"..... {number:2}: {self._branch(row)}" for number, row in enumerate(rows))
        if counters_at:
            yield f"... branch stack counters: nr:{len(rows)}"
            yield from _numbered(self._words(counters_at, len(rows)))

    def _branch(self, row: int) -> str:
        branches = self._fields.branches
        marks = (branches.mispredicted, branches.predicted, branches.aborted, branches.in_transaction)
        flags = "".join(letter if marked.item(row) else " " for letter, marked in zip("MPAT", marks, strict=True))
        speculation = branches.speculation.item(row)
        return (
            f"{branches.source.item(row):016x} -> {branches.target.item(row):016x} {branches.cycles.item(row)} cycles "
            f"{flags} 0 {self._branch_types[row]} {SPECULATION[speculation] if speculation else ''}"
        )

    def _registers(self, kind: str, mask: int, abi: int, offset: int) -> _Lines:
        if offset:
            names = names_in_mask(self._profile.arch, mask)
            yield f"... {kind} regs: mask {mask:#x} ABI {_ABI_NAMES.get(abi, 'unknown')}"
            for name, word in zip(names, self._words(offset, len(names)), strict=True):
                yield f".... {name:5} 0x{word:016x}"

    def _memory(self, index: int, value: dict[str, int], attr: EventAttr) -> _Lines:
        weight, *latencies = self._weights[index]
        lines = {
            SampleField.WEIGHT: f"... weight: {weight}",
            SampleField.WEIGHT_STRUCT: f"... weight: {weight},{','.join(map(hex, latencies))}",
            SampleField.DATA_SRC: f" . data_src: {value['data_src']:#x}",
            SampleField.PHYS_ADDR: f" .. phys_addr: {value['phys_addr']:#x}",
            SampleField.DATA_PAGE_SIZE: f" .. data page size:{page_size(value['data_page_size'])}",
            SampleField.CODE_PAGE_SIZE: f" .. code page size:{page_size(value['code_page_size'])}",
            SampleField.TRANSACTION: f"... transaction: {value['transaction']:x}",
        }
        return (line for field, line in lines.items() if attr.has(field))

    def _counters(self, first_value_at: int, read_format: int, record_offset: int) -> _Lines:
        """A group's count and times precede its values; a lone counter's times follow its value."""
        times = [name for bit, name in ((_TIME_ENABLED, "enabled"), (_TIME_RUNNING, "running")) if read_format & bit]
        is_group = bool(read_format & _GROUP)
        reader = record_at(self._fields.data.data, record_offset, self._fields.buffer.big_endian).reader()
        reader.take(first_value_at - 8 * is_group * (1 + len(times)) - record_offset - 8)
        first = reader.u64()
        yield "... sample_read:"
        yield from (f"...... time {name} {reader.u64():016x}" for name in times)
        if is_group:
            yield f".... group nr {first}"
        for _ in range(first if is_group else 1):
            count = reader.u64() if is_group else first
            line = f"..... id {reader.u64() if read_format & _ID else 0:016x}, value {count:016x}"
            yield f"{line}, lost {reader.u64()}" if read_format & _LOST else line
