"""The kernel and its modules, from kallsyms, vmlinux, `.ko` files and kcore."""

import os
from functools import cached_property

import numpy as np

from offperf.model.columns import U64, U64_MASK, Mask
from offperf.model.diagnostics import Cause
from offperf.model.errors import SymbolFileError
from offperf.model.tables import Binary
from offperf.objfile.elf import EM_AARCH64, ET_CORE, ElfFile
from offperf.objfile.elf_symbols import elf_symbol_table, symbol_value
from offperf.objfile.layout import ElfLayout, moved
from offperf.objfile.module_layout import listed_section_addresses, module_section_addresses, sections_behind_stubs
from offperf.objfile.symbol_table import PAGE_SIZE, SymbolTable
from offperf.resolve.files.locator import Locator
from offperf.resolve.files.search import FileRole, Outcome, Place
from offperf.resolve.files.symbol_cache import elf_key
from offperf.resolve.images import ElfImage, MappedAddresses
from offperf.resolve.kernel.kallsyms import MAX_KERNEL_BYTES, KernelList, RecordedKernel, find_kernel_list
from offperf.resolve.timeline.kernel_maps import KERNEL_NAME


class KernelImage(ElfImage):
    """The kernel's symbols and code.

    Its own addresses are those of vmlinux for what lies in one, and otherwise the recorded runtime addresses.
    """

    def __init__(self, recorded: RecordedKernel, locator: Locator) -> None:
        super().__init__(recorded.binary, locator)
        self.recorded = recorded

    @cached_property
    def runtime_elf(self) -> ElfFile | None:
        """vmlinux. It is large, so debuginfod is asked only when there is no other source of names."""
        named = self.locator.places.vmlinux
        remote = not named and not self.locator.options.ignore_vmlinux
        elf = self.locator.runtime_file(self.binary, remote=False)
        if elf is None and remote and self.kernel_list is None:
            elf = self.locator.runtime_file(self.binary)
        return elf

    @cached_property
    def symtab_elf(self) -> ElfFile | None:
        runtime, named = self.runtime_elf, self.locator.places.vmlinux
        if runtime and runtime.has_contents(".symtab"):
            return runtime
        if self.locator.options.ignore_vmlinux:
            return None
        elf = self.locator.debug_file(self.binary, runtime, ".symtab", remote=not named and self.kernel_list is None)
        if elf is None and named:
            details = [attempt.detail for attempt in self.search.attempts if attempt.path == named.shown]
            problem = "it has no symbol table" if runtime else "".join(details)
            remedy = "Use the uncompressed vmlinux of the recorded kernel, from its debug package."
            self.locator.diagnostics.add("vmlinux-unusable", f"not used: {problem}", path=named.shown, remedy=remedy)
        return elf

    @property
    def kernel_list(self) -> KernelList | None:
        return self._list_or_cause if isinstance(self._list_or_cause, KernelList) else None

    @cached_property
    def kcore(self) -> ElfFile | None:
        """A copy of the running kernel's code beside the kallsyms that gives the names. It takes in the modules."""
        found = self._naming_list
        if (
            found is None
            or found.slide
            or not found.place.path.endswith("kallsyms")
            or found.place.path.startswith("/proc/")
        ):
            return None
        return self._open_kcore(found.place.beside("kcore"))

    @cached_property
    def running_code(self) -> ElfFile | None:
        """A kcore of the recorded boot, wherever the names come from."""
        if self.kcore or not self.recorded.kcore_dir:
            return self.kcore
        return self._open_kcore(self.locator.places.local(os.path.join(self.recorded.kcore_dir, "kcore")), own=True)

    def _open_kcore(self, place: Place, *, own: bool = False) -> ElfFile | None:
        """The recording's `own` is of the recorded boot whatever kallsyms is in use."""
        elf = self.search.open_elf(place, b"")
        if elf is None or elf.type != ET_CORE or not elf.loads:
            return None
        if not own and any(self.module_shift(name, start) for name, start in self.recorded.module_starts.items()):
            self.search.note(place.shown, Outcome.WRONG_BUILD, "its modules are not at the recorded addresses")
            return None
        self.search.use(FileRole.KCORE, place, elf.data)
        return elf

    @cached_property
    def slide(self) -> int:
        """Add it to an address in vmlinux to get the runtime address."""
        vmlinux, recorded = self.symtab_elf, self.recorded
        if vmlinux is None:
            return 0
        anchor, runtime_addr = recorded.binary.anchor or "_stext", recorded.anchor_addr if recorded.binary.anchor else 0
        if not runtime_addr and (found := self.kernel_list):
            runtime_addr = found.kallsyms.address_of(anchor) or 0
        try:
            linked = self.locator.cache.get(("value", elf_key(vmlinux), anchor), lambda: symbol_value(vmlinux, anchor))
        except SymbolFileError:
            linked = None  # Reading its symbols reports the damage.
        if linked is not None and runtime_addr:
            return runtime_addr - linked
        cause = f"it has no {anchor}" if runtime_addr else "the recording lacks the kernel's address"
        problem = f"unverified: {cause}, so its names are right only if the kernel ran without KASLR"
        self.locator.diagnostics.add("kernel-not-relocated", problem, path=vmlinux.path)
        return 0

    def _symbols_of_files(self) -> SymbolTable:
        if (found := self._naming_list) is None:
            return self._elf_symbols
        if not self.kcore:
            return found.kallsyms.kernel_table.moved(found.slide - self.slide)
        table = found.kallsyms.whole_table.moved(0)
        slides = self.slides(table.start)
        table.start, table.end = table.start - slides, table.end - slides
        return table

    def slides(self, runtime_addrs: U64) -> U64:
        """How far each lies from its own address. Modules and trampolines do not move with the kernel."""
        slides = moved(np.zeros_like(runtime_addrs), self.slide)
        if self.slide and self.layout:
            slides[~self.layout.holds(runtime_addrs - slides)] = 0
        return slides

    def slide_at(self, elf_vaddr: int) -> int:
        """What to add to one of its own addresses to get the runtime address."""
        if not self.kcore:
            return self.slide
        return self.slides(np.array([(elf_vaddr + self.slide) & U64_MASK], np.uint64)).item()

    @property
    def gap_cause(self) -> Cause:
        if len(self.symbols):
            return Cause.NO_SYMBOL
        failure = self._list_or_cause
        if isinstance(failure, Cause) and failure is not Cause.KERNEL_SYMBOLS_MISSING:
            return failure
        missing = Cause.KERNEL_SYMBOLS_MISSING
        return self._cause_of_absence(missing) if self.locator.places.vmlinux else missing

    @property
    def origin(self) -> str:
        return "k" if self._naming_list else "v" if self.symtab_elf else "!"

    @property
    def demangles(self) -> bool:
        return self.locator.options.demangle_kernel

    @property
    def long_name(self) -> str:
        elf = self.kcore if self._naming_list else self.symtab_elf
        return self.search.original_path(elf) if elf else KERNEL_NAME if self._naming_list else self.binary.path

    @property
    def shows_offsets(self) -> bool:
        return self._naming_list is None or self.kcore is not None

    def elf_with(self, section: str) -> ElfFile | None:
        vmlinux = self.symtab_elf
        return vmlinux if vmlinux is None or vmlinux.has_contents(section) else super().elf_with(section)

    def addresses(self, placed: MappedAddresses) -> tuple[U64, U64]:
        if self.kcore:
            runtime_addrs = placed.runtime_addr
            return ElfLayout(self.kcore).file_offsets(runtime_addrs), runtime_addrs - self.slides(runtime_addrs)
        elf_vaddrs = moved(placed.runtime_addr, -self.slide)
        if self._naming_list is None and self.symtab_elf and self.layout:
            return self.layout.file_offsets(elf_vaddrs), elf_vaddrs
        return placed.runtime_addr, elf_vaddrs

    def covers(self, runtime_addrs: U64) -> Mask | None:
        """Which addresses the symbols span; None when there are none, and the recorded mapping must do."""
        table = self.symbols
        if self.kcore:
            return ElfLayout(self.kcore).holds(runtime_addrs)
        if not len(table):
            return None
        elf_vaddrs, (start, end) = moved(runtime_addrs, -self.slide), self._extent
        inside: Mask = (elf_vaddrs >= start) & (elf_vaddrs < end)
        return inside

    @cached_property
    def _extent(self) -> tuple[np.uint64, np.uint64]:
        table = self.symbols
        # Per-CPU variables are listed as small offsets, far from the kernel however it is moved.
        resident = moved(table.start, MAX_KERNEL_BYTES - table.start.item(len(table) // 2)) < 2 * MAX_KERNEL_BYTES
        return table.start[resident].min(), table.end[resident].max()

    def read_code(self, elf_vaddr: int, size: int) -> bytes:
        """kcore is preferred: it has the code as patched at boot."""
        return self.read_runtime_code(elf_vaddr + self.slide_at(elf_vaddr), size) or (
            super().read_code(elf_vaddr, size) if self.symtab_elf else b""
        )

    def read_runtime_code(self, runtime_addr: int, size: int) -> bytes:
        """From kcore, which also holds modules, trampolines and BPF programs."""
        return self.running_code.bytes_at(runtime_addr & U64_MASK, size) if self.running_code else b""

    def runtime_address_of(self, name: str) -> int | None:
        """None unless exactly one symbol has that name."""
        rows = [row for found, row in self.symbols.names_containing(name, demangled=False) if found == name]
        if len(rows) != 1:
            return None
        own_address = self.symbols.start.item(rows[0])
        return (own_address + self.slide_at(own_address)) & U64_MASK

    def module_shift(self, name: str, start: int) -> int | None:
        """How far a module lay, in the recorded boot, from where kallsyms lists it. None if it is not listed.

        Each boot puts modules elsewhere, but a module's code always begins at the start of a page.
        """
        found = self.kernel_list
        listed = found and found.kallsyms.module_code_start(name)
        return None if listed is None else (start - start % PAGE_SIZE) - (listed - listed % PAGE_SIZE)

    @cached_property
    def _list_or_cause(self) -> KernelList | Cause:
        return find_kernel_list(self.recorded, self.locator)

    @cached_property
    def _naming_list(self) -> KernelList | None:
        """As in perf: --kallsyms, then --vmlinux, a kcore_dir, a vmlinux that is found, and any other kallsyms."""
        places = self.locator.places
        list_first = places.kallsyms or (self.recorded.kcore_dir and not places.vmlinux)
        return self.kernel_list if list_first or not self.symtab_elf else None


class ModuleImage(ElfImage):
    """A kernel module, named by its `.ko` or by kallsyms. Its own addresses count from the module's address."""

    def __init__(self, binary: Binary, locator: Locator, kernel: KernelImage | None, start: int) -> None:
        super().__init__(binary, locator)
        self._kernel = kernel
        self._start = start

    @cached_property
    def section_addresses(self) -> dict[str, int]:
        elf = self.runtime_elf or self.symtab_elf
        if elf is None or elf.machine != EM_AARCH64:
            return module_section_addresses(elf) if elf else {}
        listed: dict[str, int] = {}
        try:
            if self._kernel and (found := self._kernel.kernel_list):
                table = found.kallsyms.module_table(self.binary.name, code_only=True)
                listed = listed_section_addresses(self.symtab_elf or elf, table)
            addresses = module_section_addresses(elf, listed)
        except SymbolFileError as error:
            self.locator.diagnostics.add("damaged-binary", error.cause, path=elf.path, remedy=error.remedy)
            return {}
        if unsure := [name for name in sections_behind_stubs(elf) if name not in listed]:
            self.locator.diagnostics.add(
                "module-layout-unverified",
                f"unverified: names in {', '.join(unsure)} assume the usual size for the .plt that the kernel fills in",
                path=elf.path,
                remedy="Pass --kallsyms, from any boot of that machine with the module loaded.",
                warn=".text" in unsure,
            )
        return addresses

    @cached_property
    def symbols(self) -> SymbolTable:
        if len(self._elf_symbols) or self._kernel is None:
            return self._elf_symbols
        found, shift = self._kernel.kernel_list, self._kernel.module_shift(self.binary.name, self._start)
        if found is None or shift is None:
            return self._elf_symbols
        self.search.note(found.place.shown, Outcome.USED, FileRole.KALLSYMS.value)
        # A module's data is allocated apart from its code, so another boot's list says nothing about it.
        return found.kallsyms.module_table(self.binary.name, code_only=shift != 0).moved(shift - self._start)

    @property
    def gap_cause(self) -> Cause:
        if len(self.symbols):
            return Cause.NO_SYMBOL
        found = self._kernel and self._kernel.kernel_list
        if found and found.slide:
            return self._cause_of_absence(Cause.OTHER_BOOT)
        return self._cause_of_absence(Cause.BINARY_MISSING if found else Cause.KERNEL_SYMBOLS_MISSING)

    @property
    def origin(self) -> str:
        return "K" if self.binary.path.endswith(".ko") else "m"

    @property
    def demangles(self) -> bool:
        return self.locator.options.demangle_kernel

    def addresses(self, placed: MappedAddresses) -> tuple[U64, U64]:
        elf = self.symtab_elf and (self.runtime_elf or self.symtab_elf)
        text = elf and elf.section(".text")
        into = placed.runtime_addr - placed.mapping_start
        return moved(into, text.offset if text else 0), into

    def read_code(self, elf_vaddr: int, size: int) -> bytes:
        """From kcore, or else from the `.ko`, where calls and data references are not yet relocated."""
        if self._kernel and (code := self._kernel.read_runtime_code(self._start + elf_vaddr, size)):
            return code
        for name, address in self.section_addresses.items():
            section = self.runtime_elf and self.runtime_elf.section(name)
            if self.runtime_elf and section and 0 <= (into := elf_vaddr - address) < section.size:
                return bytes(self.runtime_elf.data[section.offset + into :][: min(size, section.size - into)])
        return b""

    def _read_symbols(self, elf: ElfFile) -> SymbolTable:
        return elf_symbol_table([elf], None, self.section_addresses)
