"""Kernel symbol lists: /proc/kallsyms and System.map."""

from functools import cached_property

import numpy as np

from offperf import _native
from offperf.model.columns import I64, U64, Mask
from offperf.model.errors import SymbolFileError
from offperf.model.strings import encode_name
from offperf.objfile.elf import ELF_MAGIC
from offperf.objfile.files import as_utf8
from offperf.objfile.symbol_table import Names, NameSource, SymbolTable, end_of_next_page

_KERNEL = -1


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
        self._names = Names()
        self._names.add(source, self._name[:0])
        self._first_byte = self._strings[self._name]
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
        wanted = encode_name(name).partition(b"\0")[0] + b"\0"
        rows = np.flatnonzero(self._first_byte == wanted[0])
        for into, byte in enumerate(wanted[1:], 1):
            rows = rows[self._strings[self._name[rows] + into] == byte] if len(rows) else rows
        rows = rows[self._module[rows] == _KERNEL]
        return int(self._address[rows[0]]) if len(rows) else None

    @cached_property
    def kernel_table(self) -> SymbolTable:
        return self._table(self._module[self._ranges[0]] == _KERNEL)

    @cached_property
    def whole_table(self) -> SymbolTable:
        """The kernel, its modules and BPF programs together."""
        return self._table(np.ones(len(self._ranges[0]), np.bool_))

    def module_table(self, name: str, *, code_only: bool) -> SymbolTable:
        """`name` is in brackets, as in the file."""
        rows = self._ranges[0]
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
    def _ranges(self) -> tuple[I64, U64]:
        """The lines that name a range, by address, and where each ends. Of aliases, the last one listed wins."""
        counts = self._is_code | (self._letter == ord("d")) | (self._letter == ord("b"))
        rows = np.flatnonzero(counts & (self._first_byte != ord("$")))
        rows = rows[np.argsort(self._address[rows], kind="stable")]
        start, module = self._address[rows], self._module[rows]
        end = np.append(start[1:], end_of_next_page(start[-1:]))
        last_of_module = np.flatnonzero(module[1:] != module[:-1])
        end[last_of_module] = np.minimum(end[last_of_module], end_of_next_page(start[last_of_module]))
        return rows[end > start], end[end > start]

    def _table(self, chosen: Mask) -> SymbolTable:
        rows, end = self._ranges[0][chosen], self._ranges[1][chosen]
        return SymbolTable(self._address[rows], end, self._names, self._name[rows], ~self._is_code[rows])
