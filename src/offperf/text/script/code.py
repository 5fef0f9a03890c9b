"""The insn, insnlen, disasm and srccode fields, and the instructions of text pokes."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from offperf.analysis.call_stacks import StackOptions, expand_locations
from offperf.arch.disassembly import Disassembler, can_disassemble
from offperf.arch.instruction import LONGEST_INSTRUCTION, UNDECODED, Instruction
from offperf.arch.registers import Arch, arch_of_elf
from offperf.model.columns import I32, I64, U64_MASK, group_rows
from offperf.model.strings import Text, decode_name
from offperf.model.tables import CpuMode
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.parts import per_distinct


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

    def parts(self, samples: I64, fields: frozenset[str]) -> Text:
        found, of_sample = self.instructions(samples)

        def spell(index: int) -> str:
            entry = found[index]
            text = f" ilen: {len(entry[0].code) if entry else 0}" if "insnlen" in fields else ""
            text += f" insn: {entry[0].code.hex(' ')}" if entry and "insn" in fields else ""
            return text + (f"\t\t{entry[1]}" if entry and "disasm" in fields else "")

        return per_distinct(spell, of_sample)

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
        return self._disassembler(arch).disassemble(code, address) if can_disassemble(arch) else iter(())


def named_target(instruction: Instruction, label: str | None) -> str:
    """The instruction with its target's name in place of the address."""
    if label is None:
        return instruction.text
    others, comma, _ = instruction.operands.rpartition(", ")
    return f"{instruction.mnemonic} {others}{comma}{label}"


class SourceCode:
    """A sample's line of source, printed when it differs from the last one printed for its thread."""

    def __init__(self, profile: ResolvedProfile) -> None:
        self._profile = profile
        self._last_of_thread = np.full(len(profile.threads.tid), -1, np.int64)
        self._lines_of = cache(self._read)

    def line(self, binary: int, file: int, line: int) -> str | None:
        lines = self._lines_of(binary, file) if file >= 0 else []
        return lines[line - 1] if 0 < line <= len(lines) else None

    def places(self, samples: I64) -> tuple[I32, I32, I32]:
        """The binary, file and line of each sample."""
        locations = self._profile.samples.location[samples]
        frames = expand_locations(self._profile, locations, StackOptions(inline=False, lines=True))
        rows = frames.starts[locations]
        return self._profile.symbols.binary_of(locations), frames.file[rows], frames.line[rows]

    def parts(self, samples: I64) -> Text:
        binaries, files, lines = self.places(samples)
        text = per_distinct(self._spell, binaries, files, lines)
        assert text.ids is not None
        rows = np.flatnonzero(np.diff(text.table.starts)[text.ids])
        threads = self._profile.samples.thread[samples]
        rows = rows[np.argsort(threads[rows], kind="stable")]
        place, thread = files[rows].astype(np.int64) << 32 | lines[rows], threads[rows]
        starts_thread = np.diff(thread, prepend=-1) != 0
        before = np.where(starts_thread, self._last_of_thread[thread], np.roll(place, 1))
        self._last_of_thread[thread] = place
        shown = np.zeros(len(samples), bool)
        shown[rows[place != before]] = True
        return per_distinct(self._spell, binaries, np.where(shown, files, -1), lines)

    def _spell(self, binary: int, file: int, line: int) -> str:
        text = self.line(binary, file, line)
        return "" if text is None else f"|{line:<8} {text}\n"

    def _read(self, binary: int, file: int) -> list[str]:
        symbols = self._profile.symbols
        path = symbols.source_files[file]
        found = symbols.locator.source(self._profile.binaries[binary], path)
        if found is None:
            remedy = "Put it under --symfs."
            self._profile.diagnostics.add("source-missing", "the source file was not found", path=path, remedy=remedy)
            return []
        return [decode_name(line) for line in bytes(found.data).split(b"\n")]
