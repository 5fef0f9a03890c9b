"""Single instructions, as they were when a sample or a text poke met them."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from offperf.arch.disassembly import Disassembler, can_disassemble
from offperf.arch.instruction import LONGEST_INSTRUCTION, UNDECODED, Instruction
from offperf.arch.registers import Arch, arch_of_elf
from offperf.model.columns import I32, I64, U64_MASK, group_rows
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
        self._poke_times = np.array(sorted(poke.time_ns for poke in profile.text_pokes), np.uint64)
        self._found: dict[tuple[int, int], tuple[Instruction, str] | None] = {}

    def instructions(self, samples: I64) -> tuple[list[tuple[Instruction, str] | None], I32]:
        """The distinct instructions, each with its text, and which of them each sample has."""
        columns = self._profile.samples
        locations = columns.location[samples]
        in_kernel = self._profile.locations.cpu_mode[locations] == CpuMode.KERNEL
        pokes_before = np.searchsorted(self._poke_times, columns.time_ns[samples], "right") * in_kernel
        groups = group_rows(locations, pokes_before)
        first = groups.first_row
        self._profile.symbols.function_of(locations[first])
        found = []
        for sample, *key in zip(
            *(column[first].tolist() for column in (samples, locations, pokes_before)), strict=True
        ):
            if (key[0], key[1]) not in self._found:
                self._found[key[0], key[1]] = self._decode(sample)
            found.append(self._found[key[0], key[1]])
        return found, groups.of_row

    def code_at(self, location: I32, time_ns: int) -> bytes:
        """Enough for one instruction at one location, or nothing when the code is not at hand."""
        profile, symbols = self._profile, self._profile.symbols
        binary, address = symbols.binary_of(location).item(), profile.locations.runtime_addr[location].item()
        if binary < 0:
            return b""
        code = symbols.image(binary).read_code(symbols.elf_vaddr_of(location).item(), LONGEST_INSTRUCTION)
        if profile.locations.cpu_mode[location].item() != CpuMode.KERNEL:
            return code
        if not code:
            # A trampoline is in no file: its code is all in the pokes that wrote it.
            known_until = max((poke.end for poke in profile.text_pokes.within(address, address + 1)), default=address)
            code = bytes(min(known_until - address, LONGEST_INSTRUCTION))
        return profile.text_pokes.code_at(time_ns, address, code)

    def _decode(self, sample: int) -> tuple[Instruction, str] | None:
        profile = self._profile
        location = profile.samples.location[sample : sample + 1]
        code = self.code_at(location, profile.samples.time_ns.item(sample))
        if not code:
            return None
        address = profile.locations.runtime_addr[location].item()
        elf = profile.symbols.image(profile.symbols.binary_of(location).item()).runtime_elf
        arch = profile.arch if elf is None else arch_of_elf(elf.machine, elf.is_64)
        instruction = next(self.disassemble(arch, code, address), None)
        if instruction is None or instruction.mnemonic == UNDECODED:
            return None
        label = None
        if instruction.target is not None:
            target = np.array([instruction.target & U64_MASK], np.uint64)
            [label] = symbol_labels(profile, profile.locate(np.array([sample]), target))
        return instruction, named_target(instruction, label)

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
