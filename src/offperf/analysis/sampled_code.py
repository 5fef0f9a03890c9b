"""Single instructions, as they were when a sample or a text poke met them."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from offperf.arch.disassembly import Disassembler, can_disassemble
from offperf.arch.instruction import LONGEST_INSTRUCTION, UNDECODED, Instruction
from offperf.arch.registers import Arch, arch_of_elf
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, U64, U64_MASK, group_rows
from offperf.model.tables import CpuMode
from offperf.resolve.profile import ResolvedProfile


def symbol_labels(profile: ResolvedProfile, locations: I32) -> list[str | None]:
    """`name+0x1f` for each location that has a symbol."""
    functions, offsets = (
        profile.symbols.function_of(locations).tolist(),
        profile.symbols.symbol_offset_of(locations).tolist(),
    )
    table = profile.symbols.functions
    return [f"{table[f].name}+{offset:#x}" if f >= 0 else None for f, offset in zip(functions, offsets, strict=True)]


class CodeReader:
    """Finds the instruction that each sample was at, in the code as it was at the sample's time."""

    def __init__(self, profile: ResolvedProfile) -> None:
        self._profile = profile
        self._disassembler = cache(Disassembler)
        self._stored = cache(self._stored_code)
        self._first_instruction = cache(self._decode)

    @cached_property
    def _poke_times(self) -> U64:
        return np.array(sorted(poke.time_ns for poke in self._profile.text_pokes), np.uint64)

    def versions(self, samples: SampleBatch) -> I64:
        """Equal for the samples at one location that saw the same code there."""
        in_kernel = self._profile.locations.cpu_mode[samples.location] == CpuMode.KERNEL
        return np.where(in_kernel, np.searchsorted(self._poke_times, samples.time_ns, "right"), 0)

    def stretch(self, location: int, size: int, time_ns: int) -> Iterator[Instruction]:
        """The instructions in so many bytes from a location on, or in as many as are at hand."""
        code = self.code_at(location, time_ns, size)
        address = self._profile.locations.runtime_addr.item(location)
        return self.disassemble(self._arch_at(location), code, address) if code else iter(())

    def instructions(self, samples: SampleBatch) -> tuple[list[tuple[Instruction, str] | None], I32]:
        """The distinct instructions, each with its text, and which of them each sample has."""
        locations = samples.location
        groups = group_rows(locations, self.versions(samples))
        samples, locations = samples.take(groups.first_row), locations[groups.first_row]
        self._profile.symbols.function_of(locations)
        found = [
            self._first_instruction(location, self.code_at(location, time_ns))
            for location, time_ns in zip(locations.tolist(), samples.time_ns.tolist(), strict=True)
        ]
        targets = {row: it.target & U64_MASK for row, it in enumerate(found) if it and it.target is not None}
        located = self._profile.locate(
            samples, np.array(list(targets.values()), np.uint64), np.array(list(targets), np.int64)
        )
        labels = dict(zip(targets, symbol_labels(self._profile, located), strict=True))
        return [it and (it, named_target(it, labels.get(row))) for row, it in enumerate(found)], groups.of_row

    def code_at(self, location: int, time_ns: int, size: int = LONGEST_INSTRUCTION) -> bytes:
        """By default enough for one instruction, or nothing when the code is not at hand."""
        locations, code = self._profile.locations, self._stored(location, size)
        if locations.cpu_mode.item(location) != CpuMode.KERNEL:
            return code
        return self._profile.text_pokes.code_at(time_ns, locations.runtime_addr.item(location), code)

    def _stored_code(self, location: int, size: int) -> bytes:
        profile, symbols, ids = self._profile, self._profile.symbols, np.array([location])
        binary, address = symbols.binary_of(ids).item(), profile.locations.runtime_addr.item(location)
        if binary < 0:
            return b""
        code = symbols.image(binary).read_code(symbols.elf_vaddr_of(ids).item(), size)
        if code or profile.locations.cpu_mode.item(location) != CpuMode.KERNEL:
            return code
        # A trampoline is in no file: its code is all in the pokes that wrote it.
        return bytes(min(profile.text_pokes.written_until(address) - address, size))

    def _decode(self, location: int, code: bytes) -> Instruction | None:
        if not code:
            return None
        address = self._profile.locations.runtime_addr.item(location)
        instruction = next(self.disassemble(self._arch_at(location), code, address), None)
        return None if instruction is None or instruction.mnemonic == UNDECODED else instruction

    def _arch_at(self, location: int) -> Arch:
        symbols = self._profile.symbols
        elf = symbols.image(symbols.binary_of(np.array([location])).item()).runtime_elf
        return self._profile.arch if elf is None else arch_of_elf(elf.machine, elf.is_64)

    def disassemble(self, arch: Arch, code: bytes, address: int) -> Iterator[Instruction]:
        if can_disassemble(arch):
            return self._disassembler(arch).disassemble(code, address)
        message = "instructions are not shown: offperf decodes only x86, Arm, AArch64 and RISC-V code"
        self._profile.diagnostics.add("no-disassembler", message)
        return iter(())


def named_target(instruction: Instruction, label: str | None) -> str:
    """The instruction with its target's name in place of the address."""
    if label is None:
        return instruction.text
    others, comma, _ = instruction.operands.rpartition(", ")
    return f"{instruction.mnemonic} {others}{comma}{label}"
