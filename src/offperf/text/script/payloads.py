"""The fields that print what a sample carries besides addresses: registers, raw data and memory details."""

import numpy as np

from offperf.arch.registers import Arch, names_in_mask
from offperf.model.batch import RecordBuffer
from offperf.model.columns import U64
from offperf.model.strings import Part, Strings, decimal, hexadecimal
from offperf.perfdata.sample_fields import FieldExtents, Registers
from offperf.perfdata.units import page_size_name
from offperf.text.script.parts import only_where, per_distinct

_BPF_BYTES_PER_LINE = 8
_DATA_SOURCE_LENGTH = 99


def register_columns(buffer: RecordBuffer, arch: Arch, mask: int, offsets: U64) -> list[tuple[str, U64]]:
    names = names_in_mask(arch, mask)
    return [(name, buffer.integers_at(offsets + np.uint64(8 * index))) for index, name in enumerate(names)]


def registers(buffer: RecordBuffer, arch: Arch, mask: int, found: Registers) -> Strings:
    present = found.offsets != 0
    parts: list[Part] = [b" ABI:", decimal(found.abi[present]), b" "]
    for name, values in register_columns(buffer, arch, mask, found.offsets[present]):
        parts += [f"{name:>5}:0x".encode(), hexadecimal(values), b" "]
    return only_where(present, parts)


def page_size(size: int) -> str:
    return f" {page_size_name(size)}"


class DataSources:
    """perf pads this field to the widest that it has printed so far."""

    def __init__(self) -> None:
        self._widest = 0

    def parts(self, values: U64) -> list[Part]:
        from offperf.perfdata.memory_source import MemorySource

        text = per_distinct(lambda value: f"{value:16x} {MemorySource.decode(value)}"[:_DATA_SOURCE_LENGTH], values)
        lengths = np.diff(text.table.starts)[text.ids]
        widths = np.maximum.accumulate(np.maximum(lengths, self._widest))
        self._widest = int(widths.max(initial=self._widest))
        return [text, per_distinct(lambda count: " " * count, widths - lengths)]


def raw_bytes(buffer: RecordBuffer, raw: FieldExtents) -> list[bytes]:
    view = buffer.data.data
    return [bytes(view[at : at + size]) for at, size in zip(raw.offsets.tolist(), raw.sizes.tolist(), strict=True)]


def bpf_output(payload: bytes) -> str:
    lines = ["\n"]
    for start in range(0, len(payload), _BPF_BYTES_PER_LINE):
        part = payload[start : start + _BPF_BYTES_PER_LINE]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in part)
        lines.append(f"{'' if start else 'BPF output:':>17} {start:04x}: {part.hex(' '):23}  {letters:8}\n")
    text = payload.rstrip(b"\0")
    if len(text) < len(payload) and all(32 <= byte < 127 for byte in text):
        lines.append(f'{"BPF string:":>17} "{text.decode()}"\n')
    return "".join(lines)
