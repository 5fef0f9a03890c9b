"""Machine code as text, through Capstone."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import suppress

from offperf.arch import arm_code, riscv_code, x86_code
from offperf.arch.decoded import DecodedCode
from offperf.arch.instruction import LONGEST_INSTRUCTION, Instruction, undecoded
from offperf.arch.registers import RISCV, X86, Arch
from offperf.model.columns import U64_MASK

_CHUNK_BYTES = 4096

_SUPPORTED = (*X86, *RISCV, Arch.AARCH64, Arch.ARM)


def can_disassemble(arch: Arch) -> bool:
    return arch in _SUPPORTED


def load_in_background() -> None:
    """Capstone takes as long to import as a large recording takes to scan, and the scan does not hold the GIL."""

    def load() -> None:
        with suppress(ImportError):
            importlib.import_module("capstone")

    threading.Thread(target=load).start()


class Disassembler:
    """For an architecture that `can_disassemble`. `intel` applies to x86 and `thumb` to 32-bit Arm."""

    def __init__(self, arch: Arch, *, intel: bool = False, thumb: bool = False) -> None:
        import capstone as cs

        family, mode = {
            Arch.X86_64: (cs.CS_ARCH_X86, cs.CS_MODE_64),
            Arch.I386: (cs.CS_ARCH_X86, cs.CS_MODE_32),
            Arch.AARCH64: (cs.CS_ARCH_ARM64, cs.CS_MODE_ARM),
            Arch.ARM: (cs.CS_ARCH_ARM, (cs.CS_MODE_THUMB if thumb else cs.CS_MODE_ARM) | cs.CS_MODE_V8),
            Arch.RISCV64: (cs.CS_ARCH_RISCV, cs.CS_MODE_RISCV64 | cs.CS_MODE_RISCVC),
            Arch.RISCV32: (cs.CS_ARCH_RISCV, cs.CS_MODE_RISCV32 | cs.CS_MODE_RISCVC),
        }[arch]
        self._arch = arch
        self._thumb = thumb
        self._engine = cs.Cs(family, mode)
        if arch in X86 and not intel:
            self._engine.syntax = cs.CS_OPT_SYNTAX_ATT

    def decode(self, code: bytes, address: int) -> DecodedCode:
        """The same as `disassemble`, for long code."""
        from offperf.arch.bulk_decoding import decode

        if self._arch in X86:
            return decode(self._engine, code, address, x86_code.with_flow, self._unknown_size, lambda _: False)
        if self._arch is Arch.AARCH64:
            return decode(self._engine, code, address, arm_code.with_flow, self._unknown_size, arm_code.reads_pc)
        return DecodedCode.of(self.disassemble(code, address))

    def disassemble(self, code: bytes, address: int) -> Iterator[Instruction]:
        """Instructions that cover all of `code`, which starts at `address`."""
        with_flow = (x86_code if self._arch in X86 else riscv_code if self._arch in RISCV else arm_code).with_flow
        previous: Instruction | None = None
        done = 0
        while done < len(code):
            before = done
            # In chunks, so that a run of unknown bytes does not copy the rest of the code for each of them.
            chunk = code[done : done + _CHUNK_BYTES]
            for at, size, mnemonic, operands in self._engine.disasm_lite(chunk, (address + done) & U64_MASK):
                previous = with_flow(Instruction(at, code[done : done + size], mnemonic, operands), previous)
                yield previous
                done += size
            if done == before:
                size = self._unknown_size(chunk[:LONGEST_INSTRUCTION].ljust(LONGEST_INSTRUCTION, b"\0"))
                previous = undecoded((address + done) & U64_MASK, chunk[:size])
                yield previous
                done += len(previous.code)

    def _unknown_size(self, code: bytes) -> int:
        """How far to skip to stay in step after an instruction that Capstone does not know."""
        if self._arch in X86:
            return x86_code.unknown_size(code)
        if self._arch in RISCV:
            return 4 if code[0] & 3 == 3 else 2
        return 2 if self._thumb and code[1] < 0xE8 else 4
