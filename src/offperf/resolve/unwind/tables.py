"""Gives the unwinder each binary's code and call frame information, when it first needs them."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from offperf._native import CfiTable
from offperf.arch.registers import Arch, arch_of_elf
from offperf.model.diagnostics import StackEnd
from offperf.model.errors import SymbolFileError
from offperf.model.tables import BinaryKind
from offperf.objfile.arm_functions import arm_functions
from offperf.objfile.cfi import FunctionRanges, debug_frame_table, eh_frame_table
from offperf.objfile.elf import ElfFile
from offperf.resolve.images import Image
from offperf.resolve.symbols.callers import may_follow_a_call
from offperf.resolve.symbols.symbolizer import Symbolizer

_STUB_SECTIONS = (".plt", ".plt.got", ".plt.sec", ".iplt")
_PT_ARM_EXIDX, _PT_GNU_SFRAME = 0x70000001, 0x6474E554
_GO_STACK_SWITCHES = {
    **dict.fromkeys(
        ("systemstack", "morestack", "asmcgocall", "cgocallback", "nanotime1", "walltime"), StackEnd.OTHER_STACK
    ),
    "mcall": StackEnd.COMPLETE,  # The goroutine has been put aside, and the scheduler works for none.
}
"""These functions of Go's runtime make their calls on another stack, which their CFI does not say."""


class FileRange(NamedTuple):
    file_offset: int
    size: int
    elf_vaddr: int


_NOWHERE = FileRange(0, 0, 0)
_NO_FUNCTIONS = FunctionRanges(np.empty(0, np.uint64), np.empty(0, np.uint64))


class BinaryCode(NamedTuple):
    without_rules: StackEnd
    """Why a stack ends at an address that the tables lack, if no frame pointer leads on."""
    file: bytes | memoryview = b""
    segments: tuple[FileRange, ...] = ()
    stubs: tuple[FileRange, ...] = ()
    entry_vaddr: int = 0
    eh_frame: CfiTable | None = None
    is_go: bool = False
    big_endian: bool = False
    exidx: FileRange = _NOWHERE
    sframe: FileRange = _NOWHERE
    arm_functions: FunctionRanges = _NO_FUNCTIONS


class UnwindTables:
    """The unwinder borrows what these methods return, so it is all kept here. Several threads may ask."""

    def __init__(self, symbols: Symbolizer) -> None:
        self._symbols = symbols
        self._lock = threading.Lock()
        self._code: dict[int, BinaryCode] = {}
        self._debug_frames: dict[int, list[CfiTable]] = {}

    def code(self, binary: int) -> BinaryCode:
        with self._lock:
            if binary not in self._code:
                self._code[binary] = self._load(binary)
            return self._code[binary]

    def debug_frames(self, binary: int) -> list[CfiTable]:
        with self._lock:
            if binary not in self._debug_frames:
                image = self._symbols.image(binary)
                files = {elf.path: elf for elf in (image.runtime_elf, image.debug_elf) if elf}
                tables = (self._read(debug_frame_table, elf) for elf in files.values())
                self._debug_frames[binary] = [table for table in tables if table] or _go_frames(image)
            return self._debug_frames[binary]

    def may_follow_a_call(self, binary: int, elf_vaddr: int) -> bool:
        with self._lock:
            image = self._symbols.image(binary)
            elf = image.runtime_elf
            return elf is None or may_follow_a_call(image, arch_of_elf(elf.machine, elf.is_64), elf_vaddr)

    def end_at_stack_switch(self, binary: int, elf_vaddr: int) -> StackEnd | None:
        """For the address of a call in a Go program."""
        with self._lock:
            symbol = self._symbols.image(binary).symbol_at(elf_vaddr)
        package, _, name = (symbol.name if symbol else "").removesuffix(".abi0").partition(".")
        return _GO_STACK_SWITCHES.get(name) if package == "runtime" else None

    def _load(self, binary: int) -> BinaryCode:
        if self._symbols.binaries[binary].kind is BinaryKind.JIT:
            return self._generated_code(binary)
        if self._symbols.binaries[binary].kind not in (BinaryKind.USER, BinaryKind.VDSO):
            return BinaryCode(StackEnd.NO_CFI)
        elf = self._symbols.image(binary).runtime_elf
        if elf is None:
            return BinaryCode(StackEnd.BINARY_MISSING)
        is_arm = arch_of_elf(elf.machine, elf.is_64) is Arch.ARM
        stubs = filter(None, map(elf.section, _STUB_SECTIONS))
        return BinaryCode(
            StackEnd.NO_CFI,
            elf.data,
            tuple(FileRange(load.offset, load.file_size, load.vaddr) for load in elf.loads),
            tuple(FileRange(section.offset, section.size, section.addr) for section in stubs),
            elf.entry,
            self._read(eh_frame_table, elf),
            is_go=any(map(elf.section, (".go.buildinfo", ".gopclntab"))),
            big_endian=elf.big_endian,
            exidx=_table_range(elf, ".ARM.exidx", _PT_ARM_EXIDX) if is_arm else _NOWHERE,
            sframe=_table_range(elf, ".sframe", _PT_GNU_SFRAME),
            arm_functions=self._arm_functions(binary, elf) if is_arm else _NO_FUNCTIONS,
        )

    def _arm_functions(self, binary: int, elf: ElfFile) -> FunctionRanges:
        # Damaged symbols are reported where they are read for names.
        with suppress(SymbolFileError):
            return arm_functions(self._symbols.image(binary).elf_with(".symtab") or elf)
        return _NO_FUNCTIONS

    def _generated_code(self, binary: int) -> BinaryCode:
        from offperf.resolve.jit.images import JitdumpImage

        image = self._symbols.image(binary)
        if not isinstance(image, JitdumpImage):
            return BinaryCode(StackEnd.NO_CFI)
        data = image.dump.data
        return BinaryCode(StackEnd.NO_CFI, data, (FileRange(0, len(data), 0),), eh_frame=image.dump.cfi_table())

    def _read(self, read_table: Callable[[ElfFile], CfiTable | None], elf: ElfFile) -> CfiTable | None:
        try:
            table = read_table(elf)
        except SymbolFileError as error:
            self._report_damage(f"cannot be read ({error.cause})", elf)
            return None
        if table and table.damaged:
            self._report_damage("is damaged", elf)
        return table

    def _report_damage(self, state: str, elf: ElfFile) -> None:
        message = f"its call frame information {state}, so stacks may end early in it"
        self._symbols.diagnostics.add("cfi-damaged", message, path=elf.path, remedy="Copy the file again.")


def _go_frames(image: Image) -> list[CfiTable]:
    if image.go_table is None or image.runtime_elf is None:
        return []
    from offperf.objfile.go_frames import go_frame_table

    table = go_frame_table(image.go_table, image.runtime_elf)
    return [table] if table else []


def _table_range(elf: ElfFile, section_name: str, segment_type: int) -> FileRange:
    """By its section, or else as the runtime finds it."""
    if (section := elf.section(section_name)) and elf.has_contents(section_name):
        return FileRange(section.offset, section.size, section.addr)
    segments = (FileRange(it.offset, it.file_size, it.vaddr) for it in elf.segments if it.type == segment_type)
    return next(segments, _NOWHERE)
