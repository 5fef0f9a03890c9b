"""Hands the walkers the code that they ask for, from the files that the locator has found and verified."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offperf import _native
from offperf.arch.instruction import LONGEST_INSTRUCTION
from offperf.model.columns import U64, U64_MASK, starts_of
from offperf.model.tables import BinaryKind
from offperf.resolve.images import MappedAddresses
from offperf.resolve.jit.images import JitdumpImage
from offperf.resolve.kernel.images import ModuleImage
from offperf.resolve.profile import ResolvedProfile

_UNMAPPED_KERNEL = -2
"""As in native/intel_pt/code.hpp."""
_WINDOWS = (1 << 16, 1 << 12, 1)
"""Code is read in aligned pieces of the first of these sizes that starts in the same run of code."""
_POKED_BYTE = np.dtype([("address", "u8"), ("since_ns", "u8"), ("value", "i8")])


class _Region(NamedTuple):
    start: int
    size: int
    code: bytes = b""


class CodeSupply:
    """Only the thread that owns the profile may call it."""

    def __init__(self, profile: ResolvedProfile, *, has_kernel: bool) -> None:
        self._profile = profile
        self._symbols = profile.symbols
        self._lent: list[bytes] = []
        self._read_file = cache(self._file_code)
        self._module_code = cache(self._linked_module)
        self.kernel_start = min(profile.kernel_start(), 1 << 63)
        pokes = _poked_bytes(profile) if has_kernel else np.empty(0, np.uint64)
        self.store = _native.TracedCode(pokes, self.kernel_start)

    def supply(self, mapping: int, address: int) -> None:
        region = self._region(mapping, address)
        self._lent.append(region.code)
        self.store.supply(mapping, address, region.start, region.size, region.code)

    def _region(self, mapping: int, address: int) -> _Region:
        """One that holds the address. It has no code if that is not at hand."""
        mappings = self._profile.mappings
        if mapping < 0 and (mapping != _UNMAPPED_KERNEL or self._symbols.kernel is None):
            return _nothing_around(address)
        first = mappings.start.item(mapping) if mapping >= 0 else 0
        for window in _WINDOWS:
            start = address - (address - first) % window
            code = self._read(mapping, start, max(window, _WINDOWS[1]) + LONGEST_INSTRUCTION)
            if address - start < len(code):
                return _Region(start, min(len(code), max(window, _WINDOWS[1])), code)
        return _nothing_around(address) if self._lacks_file(mapping) else _Region(address, 1)

    def _lacks_file(self, mapping: int) -> bool:
        kernel = self._symbols.kernel
        if mapping < 0 or self._profile.mappings.pid[mapping] < 0:
            if kernel and kernel.running_code:
                return False
            if mapping < 0:
                return True
        image = self._symbols.image(self._profile.mappings.binary.item(mapping))
        return image.runtime_elf is None and not isinstance(image, JitdumpImage)

    def _read(self, mapping: int, address: int, size: int) -> bytes:
        mappings, kernel = self._profile.mappings, self._symbols.kernel
        binary = mappings.binary.item(mapping) if mapping >= 0 else None
        if binary is None or self._profile.binaries[binary].kind in (BinaryKind.KERNEL, BinaryKind.KSYMBOL):
            if kernel is None:
                return b""
            return kernel.read_runtime_code(address, size) or kernel.read_code(
                (address - kernel.slide) & U64_MASK, size
            )
        image = self._symbols.image(binary)
        place = (address, mappings.start[mapping], mappings.file_offset[mapping])
        own_address = image.addresses(MappedAddresses(*np.array(place, np.uint64)[:, None]))[1].item()
        if isinstance(image, ModuleImage):
            running = kernel.read_runtime_code(address, size) if kernel else b""
            return running or self._module_code(binary, mappings.start.item(mapping))[own_address:][:size]
        return self._read_file(binary, own_address, size)

    def _file_code(self, binary: int, own_address: int, size: int) -> bytes:
        return self._symbols.image(binary).read_code(own_address, size)

    def _linked_module(self, binary: int, start: int) -> bytes:
        from offperf.sources.traces.intel_pt.module_code import linked_code

        return linked_code(self._symbols.image(binary), start, self._symbols.kernel)


def _nothing_around(address: int) -> _Region:
    return _Region(address & 1 << 63, 1 << 63)


def _poked_bytes(profile: ResolvedProfile) -> U64:
    """Each byte's values over time, starting with what the first poke found there. See PokedByte in code.hpp."""
    pokes = list(profile.text_pokes)
    sizes = np.array([poke.end - poke.runtime_addr for poke in pokes], np.int64)
    poke_of = np.repeat(np.arange(len(pokes)), sizes)
    into = np.arange(len(poke_of)) - starts_of(sizes)[poke_of]
    address = np.array([poke.runtime_addr for poke in pokes], np.uint64)[poke_of] + into.astype(np.uint64)

    def rows(contents: list[bytes]) -> NDArray[np.void]:
        lengths = np.array([len(content) for content in contents], np.int64)
        made = np.zeros(len(address), _POKED_BYTE)
        made["address"], made["value"] = address, -1
        made["value"][into < lengths[poke_of]] = np.frombuffer(b"".join(contents), np.uint8)
        return made

    before, after = rows([poke.old for poke in pokes]), rows([poke.new for poke in pokes])
    after["since_ns"] = np.array([poke.time_ns for poke in pokes], np.uint64)[poke_of]
    every = np.append(before[np.unique(address, return_index=True)[1]], after)
    return every[np.lexsort((every["since_ns"], every["address"]))].view(np.uint64)
