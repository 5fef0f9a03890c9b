"""Binaries whose symbols the recording itself holds, as those of simpleperf and hiperf do."""

import numpy as np

from offperf.model.columns import U64, U64_MASK, Mask
from offperf.model.diagnostics import Cause
from offperf.model.lazy import cached_property
from offperf.model.tables import Binary
from offperf.objfile.layout import moved
from offperf.objfile.symbol_table import SymbolTable
from offperf.perfdata.embedded_symbols import EmbeddedFile, EmbeddedSymbols
from offperf.perfdata.features import MobileFeature
from offperf.resolve.files.locator import Locator
from offperf.resolve.files.search import Outcome
from offperf.resolve.images import ElfImage, Image, MappedAddresses
from offperf.resolve.kernel.images import KernelImage, ModuleImage
from offperf.resolve.kernel.kallsyms import RecordedKernel
from offperf.resolve.timeline.kernel_maps import KERNEL_NAME

_LONGEST_UNSIZED_BYTES = 1 << 16


class EmbeddedImages:
    """Makes images from the recording's own symbols. Each method gives None for a binary that has none there."""

    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        embedded = EmbeddedSymbols(locator.recording.features)
        self._files = embedded.files
        if embedded.is_damaged:
            message = "the symbols in it are damaged, so some binaries have none"
            locator.diagnostics.add("features-cut", message, path=locator.recording.path, remedy="Copy it again.")

    def user(self, binary: Binary) -> Image | None:
        file = self._files.get(binary.path)
        return file and _UserImage(binary, self._locator, file)

    def kernel(self, recorded: RecordedKernel) -> KernelImage | None:
        file = self._files.get(KERNEL_NAME)
        return file and _KernelImage(recorded, self._locator, file)

    def module(self, binary: Binary, kernel: KernelImage | None, start: int) -> Image | None:
        file = self._files.get(binary.path)
        return file and _ModuleImage(binary, self._locator, kernel, start, file)


class _UserImage(ElfImage):
    """The file, if it is found, still gives the code, the lines, and the symbols that no sample hit."""

    def __init__(self, binary: Binary, locator: Locator, file: EmbeddedFile) -> None:
        super().__init__(binary, locator)
        self._file = file
        if file.is_bytecode or file.is_absolute:
            self.runtime_elf = self.symtab_elf = None

    @cached_property
    def symbols(self) -> SymbolTable:
        if self.symtab_elf and self.search.verified:
            return self._symbols_of_files()
        is_arm = self.locator.machine.arch.startswith(("arm", "aarch64"))
        return self._symbols_of_files().beneath(_table(self, self._file, thumb=is_arm))

    @property
    def is_bytecode(self) -> bool:
        return self._file.is_bytecode

    @property
    def gap_cause(self) -> Cause:
        return Cause.NO_SYMBOL

    def addresses(self, placed: MappedAddresses) -> tuple[U64, U64]:
        file, offsets = self._file, placed.file_offset
        if file.code_offset is None:
            return offsets, moved(placed.runtime_addr - placed.mapping_start, file.code_vaddr)
        # Each method that Android's runtime compiles is given a mapping of its own, and listed at its runtime address.
        starts = np.array([start for start, _, _ in file.symbols if start and not file.code_vaddr], np.uint64)
        is_absolute = file.is_absolute | np.isin(placed.mapping_start, starts)
        return offsets, np.where(is_absolute, placed.runtime_addr, moved(offsets, file.code_vaddr - file.code_offset))


class _KernelImage(KernelImage):
    """A vmlinux comes first, and so does a whole kallsyms from the user or in the recording."""

    def __init__(self, recorded: RecordedKernel, locator: Locator, file: EmbeddedFile) -> None:
        super().__init__(recorded, locator)
        self._file = file

    @property
    def names_only_hits(self) -> bool:
        has_own_list = self.locator.places.kallsyms or MobileFeature.KALLSYMS in self.locator.recording.features
        return not ((has_own_list and self.kernel_list) or self.symtab_elf)

    @cached_property
    def symbols(self) -> SymbolTable:
        return _table(self, self._file) if self.names_only_hits else self._symbols_of_files()

    def covers(self, runtime_addrs: U64) -> Mask | None:
        return None if self.names_only_hits else super().covers(runtime_addrs)


class _ModuleImage(ModuleImage):
    def __init__(
        self, binary: Binary, locator: Locator, kernel: KernelImage | None, start: int, file: EmbeddedFile
    ) -> None:
        super().__init__(binary, locator, kernel, start)
        self._file = file

    @property
    def names_only_hits(self) -> bool:
        return not len(self._elf_symbols)

    @cached_property
    def symbols(self) -> SymbolTable:
        if not self.names_only_hits:
            return self._elf_symbols
        file, table = self._file, _table(self, self._file)
        is_from_kallsyms = table.start.item(0) >= self._start
        return table.moved(-self._start if is_from_kallsyms else (file.code_offset or 0) - file.code_vaddr)


def _table(image: Image, file: EmbeddedFile, *, thumb: bool = False) -> SymbolTable:
    """With `thumb`, an odd address only says that the function is Thumb code."""
    image.search.note(image.locator.recording.path, Outcome.USED, "symbols in the recording")
    image.search.verified |= not image.search.used
    mask = ~1 if thumb and not file.is_bytecode else ~0
    return SymbolTable.of(
        [
            (start & mask, min((start & mask) + (size or _LONGEST_UNSIZED_BYTES), U64_MASK), name)
            for start, size, name in sorted(file.symbols)
        ]
    )
