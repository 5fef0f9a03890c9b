"""A function's instructions, as they were at one moment of the recording."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from offperf.arch.arm_code import with_page_references
from offperf.arch.decoded import DecodedCode
from offperf.arch.disassembly import Disassembler, can_disassemble
from offperf.arch.instruction import Instruction, undecoded
from offperf.arch.registers import Arch, arch_of_elf
from offperf.model.columns import U64_MASK
from offperf.model.errors import SymbolFileError
from offperf.model.tables import BinaryKind, Function
from offperf.objfile.code_references import arm_instruction_sets
from offperf.objfile.elf import SHF_EXECINSTR
from offperf.resolve.files.search import Outcome
from offperf.resolve.images import Image
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.timeline.text_pokes import TextPoke

MAX_FUNCTION_BYTES = 64 << 20

_REMEDIES = {
    BinaryKind.KERNEL: "Pass its vmlinux with --vmlinux or under --symfs, or record with --kcore.",
    BinaryKind.MODULE: "Put the module at that path under --symfs, or record with --kcore.",
    BinaryKind.KSYMBOL: "Record with --kcore once it is loaded.",
    BinaryKind.JIT: "A JIT map has only names. Have the runtime write a jitdump file.",
    BinaryKind.VDSO: "Copy the recording machine's build-id cache to .debug under --symfs.",
}


class FunctionCode:
    """Raises SymbolFileError when no file holds the code. Addresses are the binary's own unless named otherwise."""

    def __init__(self, profile: ResolvedProfile, function: Function, time_ns: int, *, intel: bool) -> None:
        self.profile = profile
        self.function = function
        self.image: Image = profile.symbols.image(function.binary)
        self.intel = intel
        self.runtime_distance = self._runtime_distance()
        """For the kernel's code, what to add to get a runtime address."""
        size = min(function.end - function.start, MAX_FUNCTION_BYTES)
        self.runtime_start = (function.start + (self.runtime_distance or 0)) & U64_MASK
        in_kernel = self.runtime_distance is not None
        self.pokes = profile.text_pokes.within(self.runtime_start, self.runtime_start + size) if in_kernel else []
        created = next((poke for poke in self.pokes if not poke.old and poke.runtime_addr == self.runtime_start), None)
        self.stored, self.path = (created.new[:size], profile.recording.path) if created else self._read(size)
        self._first_ns = created.time_ns if created else 0
        self.time_ns = max(time_ns, self._first_ns)
        elf = self.image.runtime_elf
        self.arch = arch_of_elf(elf.machine, elf.is_64) if elf else profile.arch
        self._disassemblers: dict[bool, Disassembler] = {}
        if not can_disassemble(self.arch):
            remedy = "offperf disassembles x86, Arm, AArch64 and RISC-V."
            raise SymbolFileError(f"{self.arch} code cannot be disassembled", path=self.path, remedy=remedy)

    @property
    def includes_padding(self) -> bool:
        """A kallsyms has no sizes, so each of its functions runs up to the next."""
        return self.image.origin == "k"

    @cached_property
    def compiled_in(self) -> tuple[int, int]:
        """The binary that has its lines, and where that starts. Only a module in a kcore differs from its function."""
        profile, mappings = self.profile, self.profile.mappings
        if self.image is profile.symbols.kernel:
            holders = (mappings.start <= self.runtime_start) & (mappings.end > self.runtime_start)
            for row in reversed(np.flatnonzero(holders).tolist()):
                if profile.binaries[binary := mappings.binary.item(row)].kind is BinaryKind.MODULE:
                    return binary, (mappings.start.item(row) - (self.runtime_distance or 0)) & U64_MASK
        return self.function.binary, 0

    @property
    def section(self) -> str:
        binary, base = self.compiled_in
        image = self.profile.symbols.image(binary)
        elf, placed, own_start = image.runtime_elf, image.section_addresses, self.function.start - base
        for section in elf.sections if elf else ():
            start = placed.get(section.name) if placed else section.addr
            if section.flags & SHF_EXECINSTR and start is not None and 0 <= own_start - start < section.size:
                return section.name
        return ".text"

    @cached_property
    def instructions(self) -> DecodedCode:
        if self.pokes:
            code = DecodedCode.of(self._poked(self._bytes_at(self.time_ns)))
        elif self.arch is Arch.ARM:
            code = DecodedCode.of(self._unpoked)
        else:
            code = self._disassembler().decode(self.stored, self.function.start)
        # A jitdump does not keep a function's place in its page.
        has_pages = self.arch is Arch.AARCH64 and self.image.binary.kind is not BinaryKind.JIT
        return with_page_references(code) if has_pages else code

    def changes(self) -> Iterator[tuple[TextPoke, list[Instruction], list[Instruction]]]:
        """Each poke, with the instructions that it touched before and after."""
        for poke in self.pokes:
            if poke.old and poke.new:
                start = self.function.start + poke.runtime_addr - self.runtime_start
                around = self._bytes_at(poke.time_ns)
                old, new = (self._poked(self._with(around, start, part)) for part in (poke.old, poke.new))
                yield poke, _touching(old, start, len(poke.old)), _touching(new, start, len(poke.new))

    def _runtime_distance(self) -> int | None:
        kernel = self.profile.symbols.kernel
        if kernel is not None and self.image is kernel:
            return kernel.slide_at(self.function.start)
        if self.image.binary.kind in (BinaryKind.MODULE, BinaryKind.KSYMBOL):
            return int(self.profile.mappings.start[self._mapping])
        return None

    @cached_property
    def _mapping(self) -> int:
        return int(np.flatnonzero(self.profile.mappings.binary == self.function.binary)[-1])

    def _read(self, size: int) -> tuple[bytes, str]:
        binary, kernel = self.image.binary, self.profile.symbols.kernel
        # A kcore is copied when the recording starts, so it lacks what is loaded later.
        is_late = binary.kind is BinaryKind.KSYMBOL and self.profile.mappings.time_ns[self._mapping] > 0
        in_kcore = self.runtime_distance is not None and not is_late
        if in_kcore and kernel and kernel.running_code and (code := kernel.read_runtime_code(self.runtime_start, size)):
            return code, kernel.search.original_path(kernel.running_code)
        elf = self.image.runtime_elf
        if code := self.image.read_code(self.function.start, size):
            return code, self.image.search.original_path(elf) if elf else binary.path
        refused = self.image.search.first(Outcome.WRONG_BUILD) or self.image.search.first(Outcome.UNREADABLE)
        cause = "no file with its code was found" + (f" ({refused.path}: {refused.detail})" if refused else "")
        remedy = _REMEDIES.get(binary.kind, "Put the recorded build at that path under --symfs.")
        if elf:
            cause, remedy = f"{elf.path} lacks some of its code", "Copy the file again."
        raise SymbolFileError(cause, path=self.profile.symbols.binary_path(self.function.binary), remedy=remedy)

    def _bytes_at(self, time_ns: int) -> bytes:
        return self.profile.text_pokes.code_at(time_ns, self.runtime_start, self.stored) if self.pokes else self.stored

    def _with(self, code: bytes, address: int, part: bytes) -> bytes:
        into = address - self.function.start
        return (code[: max(into, 0)] + part[max(-into, 0) :] + code[into + len(part) :])[: len(code)]

    @cached_property
    def _unpoked(self) -> list[Instruction]:
        code, start = self._bytes_at(self._first_ns), self.function.start
        kinds = {start: "a"}
        if self.arch is Arch.ARM:
            for elf in filter(None, (self.image.runtime_elf, self.image.elf_with(".symtab"))):
                kinds |= arm_instruction_sets(elf, start, start + len(code))
        found: list[Instruction] = []
        for first, end in pairwise([*sorted(kinds), start + len(code)]):
            part = code[first - start : end - start]
            if kinds[first] == "d":
                found += (undecoded(first + into, part[into : into + 4]) for into in range(0, len(part), 4))
            else:
                found += self._disassembler(thumb=kinds[first] == "t").disassemble(part, first)
        return found

    def _poked(self, code: bytes) -> Iterator[Instruction]:
        """Keeps to the old boundaries: what follows a breakpoint is the rest of an instruction, not a new one."""
        start = done = self.function.start
        for old in self._unpoked:
            end = old.address + len(old.code)
            if done == old.address and code[done - start : end - start] == old.code:
                yield old
                done = end
            elif done == old.address:
                new = next(self._disassembler().disassemble(code[done - start :][:16], done))
                yield new
                done += len(new.code)
            while done < end:
                rest = code[done - start : end - start]
                is_left_over = rest == old.code[-len(rest) :]
                new = undecoded(done, rest) if is_left_over else next(self._disassembler().disassemble(rest, done))
                yield new
                done += len(new.code)

    def _disassembler(self, *, thumb: bool = False) -> Disassembler:
        if thumb not in self._disassemblers:
            self._disassemblers[thumb] = Disassembler(self.arch, intel=self.intel, thumb=thumb)
        return self._disassemblers[thumb]


def _touching(instructions: Iterator[Instruction], start: int, size: int) -> list[Instruction]:
    return [found for found in instructions if found.address < start + size and start < found.address + len(found.code)]
