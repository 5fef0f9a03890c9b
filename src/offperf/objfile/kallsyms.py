"""Kernel symbol lists: /proc/kallsyms and System.map."""

from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.model.columns import I64, U64, Mask, as_slice
from offperf.model.errors import SymbolFileError
from offperf.model.lazy import cached_property
from offperf.model.strings import encode_name
from offperf.objfile.elf import ELF_MAGIC
from offperf.objfile.files import as_utf8
from offperf.objfile.symbol_table import Aliases, NamePool, NameSource, SymbolTable, end_of_next_page, is_marker

_KERNEL = -1


class _Ranges(NamedTuple):
    """One row for each address that starts a function or a variable, ascending."""

    line: I64
    """The last that lists it."""
    end: U64
    aliases: Aliases
    name_ids: I64


class Kallsyms:
    """The list as it is in the file. The tables it gives have the addresses of the boot that it was saved from."""

    def __init__(self, data: memoryview, path: str) -> None:
        self.path = path
        parsed = _native.parse_kallsyms(as_utf8(data))
        self._address, self._type, self._name, module, module_names, self._strings, self.skipped_lines = parsed
        is_elf = bytes(data[:4]) == ELF_MAGIC
        if is_elf or not len(self._address):
            raise SymbolFileError(
                "it is an ELF file, not a symbol list" if is_elf else "it has no lines of the form 'ADDRESS TYPE NAME'",
                path=path,
                remedy="Pass it with --vmlinux." if is_elf else "Save it with: sudo cat /proc/kallsyms > kallsyms",
            )
        source = NameSource(self._strings.data)
        self._module_ids: dict[str, int] = {}
        ids = [self._module_ids.setdefault(source.at(at), len(self._module_ids)) for at in module_names.tolist()]
        self._module = np.array([*ids, _KERNEL], np.int32)[module]
        self._names = NamePool()
        self._names.add_source(source)
        self._first_byte = self._strings[self._name]
        self._address_of_name: dict[str, int | None] = {}
        self._letter = self._type | np.uint8(0x20)

    @property
    def addresses_hidden(self) -> bool:
        """True of a list that was read without the right to see addresses (kptr_restrict)."""
        return not self._address.any()

    @property
    def last_module(self) -> str:
        """The module that is listed last, in brackets; empty if none is."""
        return next(reversed(self._module_ids), "")

    def address_of(self, name: str) -> int | None:
        """The address of a symbol of the kernel itself, of any type."""
        if name not in self._address_of_name:
            wanted = encode_name(name).partition(b"\0")[0] + b"\0"
            rows = np.flatnonzero(self._first_byte == wanted[0])
            for into, byte in enumerate(wanted[1:], 1):
                rows = rows[self._strings[self._name[rows] + into] == byte] if len(rows) else rows
            rows = rows[self._module[rows] == _KERNEL]
            self._address_of_name[name] = int(self._address[rows[0]]) if len(rows) else None
        return self._address_of_name[name]

    @cached_property
    def kernel_table(self) -> SymbolTable:
        return self._table(self._module[self._ranges.line] == _KERNEL)

    @cached_property
    def whole_table(self) -> SymbolTable:
        """The kernel, its modules and BPF programs together."""
        return self._table(np.ones(len(self._ranges.line), np.bool_))

    def module_table(self, name: str, *, code_only: bool) -> SymbolTable:
        """`name` is in brackets, as in the file."""
        rows = self._ranges.line
        chosen = self._module[rows] == self._module_ids.get(name, len(self._module_ids))
        return self._table(chosen & self._is_code[rows] if code_only else chosen)

    def module_code_start(self, name: str) -> int | None:
        return self._module_code_starts.get(name)

    @cached_property
    def _module_code_starts(self) -> dict[str, int]:
        rows = np.flatnonzero(self._is_code & (self._module != _KERNEL) & (self._address != 0))
        lowest = np.zeros(len(self._module_ids), np.uint64)
        np.maximum.at(lowest, self._module[rows], ~self._address[rows])
        return {name: int(~lowest[number]) for name, number in self._module_ids.items() if lowest[number]}

    @cached_property
    def _is_code(self) -> Mask:
        is_code: Mask = (self._letter == ord("t")) | (self._letter == ord("w"))
        return is_code

    @cached_property
    def _ranges(self) -> _Ranges:
        """As in perf, of several names for one address the last one listed wins. But a marker never does."""
        counts = self._is_code | (self._letter == ord("d")) | (self._letter == ord("b"))
        lines = np.flatnonzero(counts & (self._first_byte != ord("$")))
        address = self._address[lines]
        if (address[1:] < address[:-1]).any():
            order = np.argsort(address, kind="stable")
            lines, address = lines[order], address[order]
        last = np.flatnonzero(np.append(address[1:] != address[:-1], True)[: len(lines)])
        start, module = address[last], self._module[lines[last]]
        end = np.append(start[1:], end_of_next_page(start[-1:]))
        last_of_module = np.flatnonzero(module[1:] != module[:-1])
        end[last_of_module] = np.minimum(end[last_of_module], end_of_next_page(start[last_of_module]))
        first, count = len(lines) - 1 - last, np.diff(last, prepend=-1).astype(np.int32)
        return _Ranges(lines[last], end, Aliases(first, first + count, count, is_marker), self._name[lines[::-1]])

    def _table(self, chosen: Mask) -> SymbolTable:
        line, end, (first, stop, count, rank), name_ids = self._ranges
        rows = as_slice(np.flatnonzero(chosen))
        aliases = Aliases(first[rows], stop[rows], count[rows], rank)
        return SymbolTable(
            self._address[line[rows]], end[rows], self._names, name_ids, ~self._is_code[line[rows]], aliases
        )
