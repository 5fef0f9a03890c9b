"""The jit-PID.dump files in which JIT compilers log their code, with its times, source lines and unwinding rules."""

import struct
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from offperf._native import CfiTable
from offperf.model.columns import U64, U64_MASK
from offperf.model.errors import SymbolFileError
from offperf.objfile.elf import EM_386, EM_ARM, EM_PPC
from offperf.objfile.symbol_table import NamePool, NameSource, SymbolTable

_BYTE_ORDER_OF_MAGIC = {b"DTiJ": "<", b"JiTD": ">"}
_HEADER_BYTES, _RECORD_HEADER_BYTES, _LOAD_BYTES, _MOVE_BYTES, _LINES_BYTES = 40, 16, 56, 64, 32
_UNWINDING_BYTES = 40
_LOAD, _MOVE, _LINES, _UNWINDING = 0, 1, 2, 4
_FLAG_TSC = 1
_SAME_FILE = "\udcff"
_V8_MARK, _V8_LINE_BIAS = 0xDEADBEEF, 0x40
"""V8 leaves this in the header's padding, and adds the size of an ELF header to the addresses of its lines."""


class CodeLoad(NamedTuple):
    """From `timestamp` on, the code that lies at `file_offset` in the dump is at `runtime_addr`."""

    timestamp: int
    runtime_addr: int
    size: int
    file_offset: int


def is_jitdump(data: memoryview) -> bool:
    return bytes(data[:4]) in _BYTE_ORDER_OF_MAGIC


class Jitdump:
    """The functions in one jitdump, and when each was put where.

    A dump's own addresses are offsets into it, so functions that share a runtime address stay apart.
    """

    def __init__(self, data: memoryview, path: str) -> None:
        if not is_jitdump(data) or len(data) < _HEADER_BYTES:
            raise SymbolFileError("it is not a jitdump file", path=path)
        self.data = data
        self._order = _BYTE_ORDER_OF_MAGIC[bytes(data[:4])]
        header_size, machine, padding, created, flags = struct.unpack_from(self._order + "8xIII4xQQ", data)
        self._is_64 = machine not in (EM_386, EM_ARM, EM_PPC)
        self.created: int = created
        self.counts_cycles = bool(flags & _FLAG_TSC)
        """Its timestamps are the processor's counter rather than CLOCK_MONOTONIC."""
        self.loads: list[CodeLoad] = []
        self.garbled_lines: set[int] = set()
        """The rows of `symbols` whose source lines were asked for, and could not be read."""
        self._eh_frames: list[tuple[int, int, int, int]] = []
        """The offset and size of each, and where its function's code starts and ends."""
        self._line_bias = _V8_LINE_BIAS if padding == _V8_MARK else 0
        self._functions: list[tuple[int, int, int]] = []
        self._lines_record: dict[int, tuple[int, int]] = {}
        self.whole_bytes = self._read_records(max(header_size, _HEADER_BYTES))
        """Where the last whole record ends."""
        name, start, end = np.array(self._functions, np.int64).reshape(-1, 3).T.copy()
        names = NamePool()
        name_ids = names.add(NameSource(data), name)
        self.symbols = SymbolTable(start.astype(np.uint64), end.astype(np.uint64), names, name_ids)

    def lines_at(self, file_offsets: U64) -> list[tuple[str, int] | None]:
        rows = self.symbols.rows_at(file_offsets).tolist()
        read = {row: self._line_table(row) for row in set(rows)}
        self.garbled_lines.update(row for row, table in read.items() if table is None)
        tables = {row: table or [] for row, table in read.items()}
        found: list[tuple[str, int] | None] = []
        for offset, row in zip(file_offsets.tolist(), rows, strict=True):
            after = bisect_right(tables[row], offset, key=lambda entry: entry[0])
            found.append(tables[row][after - 1][1:] if after else None)
        return found

    def cfi_table(self) -> CfiTable:
        """The unwinding rules of all the functions that have some."""
        offsets, sizes, code_starts, code_ends = np.array(self._eh_frames, np.uint64).reshape(-1, 4).T.copy()
        return CfiTable(self.data, offsets, sizes, code_starts, code_ends, self._order == ">", self._is_64)

    def _read_records(self, at: int) -> int:
        head, load, move, word, sizes = (
            struct.Struct(self._order + layout) for layout in ("IIQ", "32xQQQ", "40xQ8xQ", "16xQ", "16xQQ")
        )
        next_eh_frame = None
        data, lines_of_address, load_of_index = self.data, {}, dict[int, CodeLoad]()
        while at + _RECORD_HEADER_BYTES <= len(data):
            kind, size, timestamp = head.unpack_from(data, at)
            if size < _RECORD_HEADER_BYTES or at + size > len(data):
                break
            if kind == _LINES and size >= _LINES_BYTES:
                lines_of_address[word.unpack_from(data, at)[0]] = (at, at + size)
            elif kind == _UNWINDING and size >= _UNWINDING_BYTES:
                # It is for the next function. An `.eh_frame_hdr`, which is not needed, follows the `.eh_frame`.
                both, header = sizes.unpack_from(data, at)
                is_usable = header < both <= size - _UNWINDING_BYTES
                next_eh_frame = (at + _UNWINDING_BYTES, both - header) if is_usable else None
            elif kind == _LOAD and size > _LOAD_BYTES:
                runtime_addr, code_size, index = load.unpack_from(data, at)
                code = at + size - code_size
                if code_size and code > at + _LOAD_BYTES:
                    if runtime_addr in lines_of_address:
                        self._lines_record[len(self._functions)] = lines_of_address.pop(runtime_addr)
                    self._functions.append((at + _LOAD_BYTES, code, code + code_size))
                    self.loads.append(CodeLoad(timestamp, runtime_addr, code_size, code))
                    load_of_index[index] = self.loads[-1]
                    if next_eh_frame:
                        self._eh_frames.append((*next_eh_frame, code, code + code_size))
                next_eh_frame = None
            elif kind == _MOVE and size >= _MOVE_BYTES:
                runtime_addr, index = move.unpack_from(data, at)
                if index in load_of_index:
                    self.loads.append(load_of_index[index]._replace(timestamp=timestamp, runtime_addr=runtime_addr))
            at += size
        return at

    def _line_table(self, row: int) -> list[tuple[int, str, int]] | None:
        """(file offset, source file, line), ascending. None if it is garbled, as Node.js 20 leaves some."""
        if row not in self._lines_record:
            return []
        start, end = self._lines_record[row]
        _, code, code_end = self._functions[row]
        record = bytes(self.data[start:end])
        runtime_addr, count = struct.unpack_from(self._order + "16xQQ", record)
        table, at, file = list[tuple[int, str, int]](), _LINES_BYTES, ""
        while len(table) < count:
            name_end = record.find(b"\0", at + 16)
            if name_end < 0:
                return None
            address, line = struct.unpack_from(self._order + "Qi", record, at)
            offset = code + ((address - runtime_addr - self._line_bias) & U64_MASK)
            if offset > code_end:
                return None
            name = NameSource(record).at(at + 16)
            file = file if name == _SAME_FILE else name
            table.append((offset, file, max(line, 0)))
            at = name_end + 1
        return sorted(table, key=lambda entry: entry[0])
