"""From locations to binaries, symbols and frames. A location is resolved once, and a binary read when first hit."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count, filterfalse, pairwise, repeat
from typing import TYPE_CHECKING

import numpy as np

from offperf.arch.registers import Arch, arch_of_name
from offperf.model.call_tree import CallTree
from offperf.model.catalog import Catalog
from offperf.model.columns import I32, I64, NO_ID, U8, U64, Integers, Mask, group_rows, look_up, sorted_distinct
from offperf.model.diagnostics import Cause
from offperf.model.parallel import all_of
from offperf.model.tables import AddressKind, BinaryKind, CpuMode, Expansion, Function
from offperf.objfile.layout import moved
from offperf.resolve.files.locator import Locator
from offperf.resolve.images import ElfImage, Image, KsymbolImage, MappedAddresses
from offperf.resolve.kernel.images import KernelImage, ModuleImage
from offperf.resolve.kernel.kallsyms import RecordedKernel
from offperf.resolve.symbols.callers import begin_functions_uncalled, bytes_back_to_call

if TYPE_CHECKING:
    from offperf.resolve.symbols.embedded import EmbeddedImages
    from offperf.resolve.symbols.inline_frames import InlineFrames

_UNKNOWN, _BINARY_KNOWN, _SYMBOL_KNOWN = 0, 1, 2
_MOST_BINARIES_AT_ONCE = 200
_OUTSIDE_THE_HOST = [CpuMode.HYPERVISOR, CpuMode.GUEST_KERNEL, CpuMode.GUEST_USER]


class _Resolved:
    """What has been found out about each location. One more row, at the end, answers for the id -1."""

    def __init__(self) -> None:
        self.stage: U8 = np.array([_SYMBOL_KNOWN], np.uint8)
        self.binary: I32 = np.array([NO_ID], np.int32)
        self.function: I32 = np.array([NO_ID], np.int32)
        self.cause: U8 = np.array([Cause.NO_MAPPING], np.uint8)
        self.file_offset: U64 = np.zeros(1, np.uint64)
        self.elf_vaddr: U64 = np.zeros(1, np.uint64)
        self.back_to_call: U8 = np.zeros(1, np.uint8)

    def pending(self, ids: Integers, location_count: int, stage: int) -> I64:
        """The distinct ids that have not reached the stage."""
        if (known := len(self.stage) - 1) < location_count:
            added = max(location_count - known, known // 2)
            for name, column in list(vars(self).items()):
                setattr(self, name, np.concatenate([column, np.full(added, column[-1])]))
            self.stage[known:-1] = _UNKNOWN
        behind = ids[self.stage[ids] < stage]
        if not len(behind):
            return np.empty(0, np.int64)
        wanted = np.zeros(len(self.stage), np.bool_)
        wanted[behind] = True
        return np.flatnonzero(wanted)


class Symbolizer:
    """Says which binary, function and frames lie at a location. The methods that end in `_of` take location ids."""

    def __init__(
        self, locator: Locator, catalog: Catalog, stacks: Callable[[], CallTree], kcore_dir: str | None
    ) -> None:
        """`stacks` gives the stacks of locations so far. They show which frames an interrupt stopped."""
        self.locator = locator
        self.catalog = catalog
        self.binaries = catalog.binaries
        self.mappings = catalog.mappings
        self.locations = catalog.locations
        self.options = locator.options
        self.diagnostics = locator.diagnostics
        self.functions = catalog.functions
        self.source_files = catalog.source_files
        self.binaries_asked_for: set[int] = set()
        """Those in which a symbol has been looked up; -1 stands for the addresses in none."""
        self.kernel_binary = NO_ID
        self.rename: Callable[[int, str], str] | None = None
        """Set by a comparison, to give a binary's functions the names that they have in another build."""
        self._last_mapping: dict[int, int] = {}
        """For the kernel, its modules and its ksymbols."""
        self._known_mappings = 0
        self._stacks = stacks
        self._arch: Arch = arch_of_name(locator.machine.arch)
        self._kcore_dir = kcore_dir
        self.progress = locator.progress
        self._resolved = _Resolved()
        self._images: dict[int, Image] = {}
        self._function_of_symbol: dict[int, dict[int, int]] = {}
        """By binary, and then by the row of its symbol table."""

    def learn_mappings(self) -> None:
        """Takes note of the mappings that have been added to the catalog."""
        first, self._known_mappings = self._known_mappings, len(self.mappings)
        for row in (first + np.flatnonzero(self.mappings.pid[first:] < 0)).tolist():
            number = self.mappings.binary.item(row)
            self._last_mapping[number] = row
            if self.binaries[number].kind is BinaryKind.KERNEL and self.kernel_binary < 0:
                self.kernel_binary = number
                self.locator.machine.kernel_build_id = self.binaries[number].build_id
                vars(self).pop("kernel", None)
            elif self.binaries[number].kind is BinaryKind.KSYMBOL:
                self._images.pop(number, None)  # It may now be larger.

    def binary_of(self, ids: Integers) -> I32:
        """Not always the mapping's binary: once its symbols are known, they say how far the kernel reaches."""
        return self._with_binaries(ids).binary[ids]

    def function_of(self, ids: Integers) -> I32:
        """For a caller, the function that holds its call, which its return address may lie just past."""
        return self._with_symbols(ids).function[ids]

    def cause_of(self, ids: Integers) -> U8:
        return self._with_symbols(ids).cause[ids]

    def file_offset_of(self, ids: Integers) -> U64:
        """perf's map-relative address. Where there is no file, that is the runtime address."""
        return self._with_symbols(ids).file_offset[ids]

    def elf_vaddr_of(self, ids: Integers) -> U64:
        """The binary's own address, in which `Function.start` is given too."""
        return self._with_symbols(ids).elf_vaddr[ids]

    def instruction_vaddr_of(self, ids: Integers) -> U64:
        """Like `elf_vaddr_of`, but for a caller an address inside its call."""
        return self.elf_vaddr_of(ids) - self._resolved.back_to_call[ids]

    def symbol_offset_of(self, ids: Integers) -> U64:
        """How far each lies into its symbol, inlined there or not. Without a symbol, the binary's own address."""
        functions = self.function_of(ids)
        distinct = group_rows(functions)
        starts = [self.functions[at].start if at >= 0 else 0 for at in functions[distinct.first_row].tolist()]
        return self.elf_vaddr_of(ids) - np.array(starts, np.uint64)[distinct.of_row]

    def frames_of(self, ids: Integers, *, inline: bool, lines: bool) -> Expansion:
        if inline or lines:
            return self._inline_frames.frames_of(ids, inline=inline, lines=lines)
        return Expansion.of_symbols(self.function_of(ids))

    def binary_name(self, binary: int) -> str:
        """perf's short name, as `report` prints it."""
        return self.binaries[binary].name

    def binary_path(self, binary: int) -> str:
        """As recorded."""
        return self.binaries[binary].path

    def binary_label(self, binary: int) -> str:
        """The name that `script` prints. Beside a file offset it prints `image(binary).long_name`."""
        return self.binaries[binary].label or self.binaries[binary].path

    def image(self, binary: int) -> Image:
        if binary not in self._images:
            self._images[binary] = self._new_image(binary)
        return self._images[binary]

    def function_of_symbol(self, binary: int, row: int) -> int:
        """The function id of a row of `image(binary).symbols`."""
        if row < 0:
            return NO_ID
        known = self._function_of_symbol.setdefault(binary, {})
        if row not in known:
            known[row] = len(self.functions)
            self.functions += self._new_functions(binary, [row])
        return known[row]

    def function_name(self, binary: int, name: str) -> str:
        return self.rename(binary, name) if self.rename else name

    def functions_named(self, accept: Callable[[str], bool]) -> Mask:
        """For each function id so far, and last for -1, whether `accept` likes any name that its code goes by."""
        named = np.array([*(accept(function.name) for function in self.functions), False])
        for binary, function_of_row in self._function_of_symbol.items():
            image = self.image(binary)
            for row, function in function_of_row.items():
                if not named[function] and image.symbols.has_aliases(row):
                    named[function] = any(map(accept, image.all_names(row)))
        return named

    def with_images(self, images: dict[int, Image]) -> "Symbolizer":
        """A symbolizer that takes the symbols and lines of some binaries from other images."""
        other = copy.copy(self)
        vars(other).pop("_inline_frames", None)
        other._images = self._images | images
        if kernel := images.get(self.kernel_binary):
            other.kernel = kernel if isinstance(kernel, KernelImage) else None
        other.catalog = copy.copy(self.catalog)
        other.functions = other.catalog.functions = []
        other.source_files = other.catalog.source_files = []
        other._resolved, other._function_of_symbol = _Resolved(), {}
        return other

    @cached_property
    def kernel(self) -> KernelImage | None:
        if self.kernel_binary < 0:
            return None
        row, mappings = self._last_mapping[self.kernel_binary], self.mappings
        module_starts = {
            self.binaries[binary].name: mappings.start.item(module_row)
            for binary, module_row in self._last_mapping.items()
            if self.binaries[binary].kind is BinaryKind.MODULE
        }
        start, end, anchor_addr = (column.item(row) for column in (mappings.start, mappings.end, mappings.file_offset))
        recorded = RecordedKernel(
            self.binaries[self.kernel_binary], start, end, anchor_addr, module_starts, self._kcore_dir
        )
        return (self._embedded and self._embedded.kernel(recorded)) or KernelImage(recorded, self.locator)

    @cached_property
    def _embedded(self) -> "EmbeddedImages | None":
        if not self.locator.recording.features.has_symbols:
            return None
        from offperf.resolve.symbols.embedded import EmbeddedImages

        return EmbeddedImages(self.locator)

    @cached_property
    def _inline_frames(self) -> "InlineFrames":
        from offperf.resolve.symbols.inline_frames import InlineFrames

        return InlineFrames(self)

    def _new_image(self, number: int) -> Image:
        binary, mappings, embedded = self.binaries[number], self.mappings, self._embedded
        match binary.kind:
            case BinaryKind.KERNEL if number == self.kernel_binary and self.kernel:
                return self.kernel
            case BinaryKind.USER | BinaryKind.VDSO:
                return (embedded and embedded.user(binary)) or ElfImage(binary, self.locator)
            case BinaryKind.MODULE:
                start = mappings.start.item(self._last_mapping[number])
                own = embedded and embedded.module(binary, self.kernel, start)
                return own or ModuleImage(binary, self.locator, self.kernel, start)
            case BinaryKind.KSYMBOL:
                return KsymbolImage(
                    binary, self.locator, int((mappings.end - mappings.start)[mappings.binary == number].max())
                )
            case BinaryKind.JIT:
                from offperf.resolve.jit.images import jit_image

                return jit_image(binary, self.locator)
        return Image(binary, self.locator)

    def _with_binaries(self, ids: Integers) -> _Resolved:
        resolved = self._resolved
        rows = resolved.pending(ids, len(self.locations), _BINARY_KNOWN)
        if len(rows):
            binary = look_up(self.mappings.binary, self.locations.mapping[rows])
            in_kernel = np.flatnonzero(self.locations.cpu_mode[rows] == CpuMode.KERNEL)
            if len(in_kernel) and self.kernel:
                binary[in_kernel] = self._kernel_binaries(self.kernel, binary[in_kernel], rows[in_kernel])
            resolved.binary[rows] = binary
            resolved.stage[rows] = _BINARY_KNOWN
        return resolved

    def _kernel_binaries(self, kernel: KernelImage, mapped: I32, rows: I64) -> I32:
        """As in perf, the kernel's extent becomes that of its symbols, and a kcore takes in the modules."""
        covered = kernel.covers(self.locations.runtime_addr[rows] - self._back_to_call(rows))
        if covered is None:
            return mapped
        absorbed = [binary.kind is BinaryKind.MODULE and kernel.kcore is not None for binary in self.binaries]
        binary = np.where(covered & np.array([*absorbed, True])[mapped], self.kernel_binary, mapped)
        binary[~covered & (mapped == self.kernel_binary)] = NO_ID
        return binary

    def _with_symbols(self, ids: Integers) -> _Resolved:
        resolved = self._resolved
        rows = resolved.pending(ids, len(self.locations), _SYMBOL_KNOWN)
        if len(rows):
            self._read_symbols_of(sorted_distinct(look_up(self.mappings.binary, self.locations.mapping[rows])).tolist())
            binaries = self.binary_of(rows)
            if len(outside := rows[binaries < 0]):
                self.binaries_asked_for.add(NO_ID)
                self._leave_unresolved(outside)
            if len(inside := np.argsort(binaries, kind="stable")[len(outside) :]):
                self._resolve(rows[inside], binaries[inside])
            resolved.stage[rows] = _SYMBOL_KNOWN
        return resolved

    def _read_symbols_of(self, binaries: list[int]) -> None:
        """On several threads, unless the binaries are a great many: those are small, and threads would only wait."""
        kinds = (BinaryKind.KERNEL, BinaryKind.USER)
        new = [
            at for at in binaries if at >= 0 and at not in self.binaries_asked_for and self.binaries[at].kind in kinds
        ]
        if 1 < len(new) <= _MOST_BINARIES_AT_ONCE and not self.locator.may_download:
            self.progress("Reading symbols", 0, 0)
            with self.diagnostics.sorting_new_ones():
                all_of(lambda image: image.symbols, [self.image(binary) for binary in new])

    def _leave_unresolved(self, rows: I64) -> None:
        resolved, cpu_mode = self._resolved, self.locations.cpu_mode[rows]
        resolved.file_offset[rows] = resolved.elf_vaddr[rows] = self.locations.runtime_addr[rows]
        resolved.cause[rows[np.isin(cpu_mode, _OUTSIDE_THE_HOST)]] = Cause.GUEST
        if self.kernel_binary < 0 or self.mappings.file_offset[self._last_mapping[self.kernel_binary]] == 0:
            resolved.cause[rows[cpu_mode == CpuMode.KERNEL]] = Cause.KERNEL_ADDRESSES_HIDDEN

    def _back_to_call(self, rows: I64) -> U64:
        """0 for all but return addresses. One that begins its mapping follows no call."""
        runtime_addrs, mapping = self.locations.runtime_addr[rows], self.locations.mapping[rows]
        begins_mapping = (mapping >= 0) & (runtime_addrs == look_up(self.mappings.start, mapping, 0))
        is_caller = (self.locations.kind[rows] == AddressKind.RETURN) & ~begins_mapping
        return np.where(is_caller, bytes_back_to_call(runtime_addrs, self._arch), np.uint64(0))

    def _kernel_callees(self, location: int) -> list[str]:
        """The names of the kernel's frames that lie just inside a frame, in any stack."""
        stacks, kernel = self._stacks(), self.kernel
        if kernel is None or self.locations.cpu_mode[location] != CpuMode.KERNEL:
            return []
        inner = sorted_distinct(stacks.frame[np.isin(stacks.parent, np.flatnonzero(stacks.frame == location))])
        rows = kernel.symbols.rows_at(moved(self.locations.runtime_addr[inner], -kernel.slide))
        return [kernel.symbol(row).name for row in rows[rows >= 0].tolist()]

    def _resolve(self, rows: I64, binaries: I32) -> None:
        """The rows come binary by binary. There may be thousands of those, so little is done for each on its own."""
        resolved, mapping = self._resolved, self.locations.mapping[rows]
        # A return address may lie past its segment, so it is the call's address that is translated.
        back = self._back_to_call(rows)
        runtime_addrs = self.locations.runtime_addr[rows] - back
        starts, offsets = self.mappings.start[mapping], self.mappings.file_offset[mapping]
        file_offsets, elf_vaddrs = np.empty_like(back), np.empty_like(back)
        symbol_rows, causes = np.empty(len(rows), np.int32), np.empty(len(rows), np.uint8)
        firsts = np.flatnonzero(np.diff(binaries, prepend=NO_ID))
        has_callers = np.maximum.reduceat(back, firsts).tolist()
        for done, (first, stop) in enumerate(pairwise([*firsts.tolist(), len(rows)])):
            binary, part = binaries.item(first), slice(first, stop)
            self.binaries_asked_for.add(binary)
            if binary not in self._images:
                self.progress("Reading symbols", done, len(firsts))
            image = self.image(binary)
            file_offsets[part], elf_vaddrs[part] = image.addresses(
                MappedAddresses(runtime_addrs[part], starts[part], offsets[part])
            )
            if has_callers[done]:
                uncalled = first + self._uncalled(image, rows[part], elf_vaddrs[part], back[part])
                file_offsets[uncalled] += back[uncalled]
                elf_vaddrs[uncalled] += back[uncalled]
                back[uncalled] = 0
            symbol_rows[part], causes[part] = image.symbols.rows_at(elf_vaddrs[part]), image.gap_cause
        resolved.file_offset[rows], resolved.elf_vaddr[rows] = file_offsets + back, elf_vaddrs + back
        resolved.back_to_call[rows] = back
        resolved.function[rows] = self._functions_of_symbols(binaries, symbol_rows)
        resolved.cause[rows] = np.where(symbol_rows < 0, causes, np.uint8(Cause.RESOLVED))

    def _functions_of_symbols(self, binaries: I32, rows: I32) -> I32:
        """As `function_of_symbol`, for many. They come binary by binary."""
        functions, named = np.full(len(rows), NO_ID, np.int32), np.flatnonzero(rows >= 0)
        distinct = group_rows(binaries[named], rows[named])
        binaries, rows = (column[named[distinct.first_row]] for column in (binaries, rows))
        firsts = np.flatnonzero(np.diff(binaries, prepend=NO_ID)).tolist()
        ids: list[int] = []
        for first, stop in pairwise([*firsts, len(rows)]):
            binary, own = binaries.item(first), rows[first:stop].tolist()
            known = self._function_of_symbol.setdefault(binary, {})
            new = list(filterfalse(known.__contains__, own))
            known.update(zip(new, count(len(self.functions))))
            self.functions += self._new_functions(binary, new)
            ids += map(known.__getitem__, own)
        functions[named] = np.array(ids, np.int32)[distinct.of_row]
        return functions

    def _new_functions(self, binary: int, rows: list[int]) -> Iterator[Function]:
        image = self.image(binary)
        table = image.symbols
        names = table.names_of(rows, demangled=image.demangles)
        if self.rename:
            names = [self.rename(binary, name) for name in names]
        starts, ends, is_data = (column.take(rows).tolist() for column in (table.start, table.end, table.is_data))
        return map(Function, names, repeat(binary), starts, ends, repeat(False), is_data)

    def _uncalled(self, image: Image, rows: I64, call_vaddrs: U64, back: U64) -> I64:
        """Which of one binary's locations are given as return addresses, although no call precedes them."""
        callers = np.flatnonzero(back)
        uncalled = begin_functions_uncalled(
            image, self._arch, (call_vaddrs + back)[callers], lambda at: self._kernel_callees(rows.item(callers[at]))
        )
        return callers[uncalled]
